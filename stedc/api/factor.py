"""B of a pencil, factored once for many solves."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Real
from typing import Self

import numpy as np

from stedc import pipeline
from stedc.api.operands import square
from stedc.arrays import device_of, move, namespace, on_device_of, real_dtype
from stedc.backends import choose_stages, run
from stedc.records import Array, Factored
from stedc.status import Solution, check_factor


@dataclass(frozen=True, eq=False, repr=False)
class Factor:
    """What `stedc.factor` returns. Pass it as `b`; no solve changes it."""

    parts: Factored  # with B's batch dimensions, and always with a rank
    rcond: float | None

    @property
    def rank(self) -> Array:
        """How many directions each matrix keeps, (...) int32; 0 for one that failed."""
        return self.parts.rank

    @property
    def info(self) -> Array:
        """The status of each matrix, (...) int32, which every solve with it will report too."""
        return self.parts.info

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.parts.matrix.shape)

    def check(self) -> Self:
        """Wait for the device, and raise `numpy.linalg.LinAlgError` if any matrix failed."""
        check_factor(self.info)
        return self

    def __repr__(self) -> str:
        return f"<stedc factor of {self.shape} {self.parts.matrix.dtype}, rcond={self.rcond}>"

    def __array__(self, *_: object, **__: object) -> Array:
        raise TypeError(
            "a factor is no array: it is the b of sygvd, eigh, eigvalsh or a Plan, and not of Dask"
        )

    def mapped(self, function: Callable[[Array], Array]) -> Self:
        parts = (None if x is None else function(x) for x in self.parts)
        return replace(self, parts=Factored._make(parts))

    def inputs(self) -> list[Array]:
        """What `solver` takes after A."""
        matrix, rows, rank, exponent, info = self.parts
        return [matrix, rows if self.rcond is None else rank, exponent, info]

    def solver(self, type: int) -> Callable[..., Solution]:
        if self.rcond is None:
            return pipeline.solve_factored
        if type != 1:
            raise ValueError(f"a factor with rcond serves pencils of type 1 only, got type {type}")
        return pipeline.solve_truncated

    def solving_dtype(self, of_a: np.dtype) -> np.dtype:
        own = self.parts.matrix.dtype
        dtype = np.promote_types(of_a, own)
        if real_dtype(dtype) != real_dtype(own):
            raise TypeError(
                f"a has dtype {of_a}, but b was factored in {own}, which is less precise"
            )
        return dtype


def factor(
    b: Array, *, rcond: float | None = None, lower: bool = True, device: str | None = None
) -> Factor:
    """Factor the B of pencils once, to pass as `b` to `sygvd`, `eigh`, `eigvalsh` or a `Plan`.

    Args:
        b: (..., n, n), Hermitian and positive definite or, with `rcond`, semidefinite.
        rcond: drop the eigenvectors of B whose eigenvalues are at most this times its largest
            (canonical orthogonalisation). A solve then returns `rank` pairs, followed by
            eigenvalues of +inf with zero vectors. By default nothing is dropped.
        lower, device: as in `syevd`.

    Returns:
        The factor, where `b` lives, with a `rank` and an `info` for each matrix. Only its `check()`
        waits for the GPU or raises for a bad matrix.
    """
    b = square(b)
    if rcond is not None:
        if isinstance(rcond, bool) or not isinstance(rcond, Real) or not 0 <= float(rcond) < 1:
            raise ValueError(f"rcond must be None or a number in [0, 1), got {rcond!r}")
        rcond = float(rcond)
    chosen, xp, (*batch, _, n) = choose_stages(b, None, device), namespace(b), b.shape
    with on_device_of(b):
        if b.size == 0:
            rows, each = (xp.zeros(shape, np.int32) for shape in (b.shape[:-1], batch))
            return Factor(Factored(b.copy(), rows, each, each, each), rcond)
        flat = move(b, chosen.device).reshape(-1, n, n)
        found = run(chosen, pipeline.factor_definite, [flat], bool(lower), rcond, chosen)
        if rcond is None:
            found = found._replace(rank=(found.info == 0) * np.int32(n))
        return Factor(found, rcond).mapped(
            lambda x: move(x, device_of(b)).reshape((*batch, *x.shape[1:]))
        )
