"""The shape of a whole set of stages."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, NoReturn, Protocol

from stedc.records import (
    Array,
    Cholesky,
    Columns,
    Deflation,
    Equilibrated,
    Merge,
    RankOne,
    Reduction,
    Roots,
    Scaled,
    Secular,
    Solved,
    Spectrum,
    Subset,
    Torn,
)
from stedc.research.contracts import CONTRACTS, Checked
from stedc.status import LinearSolution, Result, Solution

Merged = tuple[Spectrum, Array | None]


class Fused(NamedTuple):
    """Stands for a run of stock stages. A function returns None for shapes it leaves to them."""

    # (a, lower, vectors, subset, whether to return v's rows in reverse)
    whole: Callable[[Array, bool, bool, Subset | None, bool], Solution | None] = lambda *_: None
    level: Callable[[Spectrum, Torn, Array | None], Merged | None] = lambda *_: None
    ql_up_to: int = 0  # the order up to which `whole` makes no merge


NOTHING_FUSED = Fused()


class Reject(Protocol):
    def __call__(self, result: Result, info: Array, /) -> Result: ...


def left_out(*_: object) -> NoReturn:
    raise TypeError("this set has no such stage: pass it to a solver, which supplies the stock one")


@dataclass(frozen=True, eq=False)
class Stages:
    """One function a stage, each over a whole batch. Swap one with `dataclasses.replace`.

    What a swapped stage returns is checked for its type, shape, dtype, layout and device.

    Only `tridiagonalize`, `chase`, `finish` and a reduction's `q.apply` may overwrite their
    arguments, and `scale` and `equilibrate` where they are told so.
    `cholesky`, `standardize`, `recover`, `scale_rows`,
    `finish_pencil` and `reject` may overwrite their first.
    """

    device: Literal["cpu", "cuda"]
    leaf_size: int
    scale: Callable[[Array, bool, bool], Scaled]  # (a, lower, overwrite)
    tridiagonalize: Callable[[Array, bool], Reduction]  # (a, vectors)
    scale_band: Callable[[Array], Scaled]  # band input enters by these two instead
    chase: Callable[[Array, bool], Reduction]  # (band, vectors)
    tear: Callable[[Array, Array, int], Torn]  # (d, e, leaf_size)
    leaves: Callable[[Torn, bool], tuple[Spectrum, Array | None]]  # (torn, vectors)
    order: Callable[[Spectrum, Torn], RankOne]
    deflate: Callable[[RankOne], Deflation]
    secular: Callable[[Secular], Roots]
    weights: Callable[[Secular, Roots], Array]
    combine: Callable[[Spectrum, Deflation, Roots, Array], tuple[Spectrum, Columns]]
    vectors: Callable[[Merge, Array], Array]
    select: Callable[[Sequence[Merge], Array, slice], Array]  # (merges, leaves_v, columns)
    finish: Callable[[Solved, Sequence[Scaled | Torn]], Solution]
    # Pencils. Whatever comes from B has a batch of 1, for one B with many A, or else A's batch.
    cholesky: Callable[[Array], Cholesky]
    standardize: Callable[[Array, Array, int], Array]  # (a, u, type); the lower triangle counts
    recover: Callable[[Array, Array, int], Array]  # (v, u, type)
    finish_pencil: Callable[[Solution, Scaled, Scaled, Cholesky, int], Solution]
    check_symmetry: Callable[[Array, float, float], Array]  # (a, atol, rtol)
    reject: Reject
    solve_definite: Callable[[Array, Array, bool, float], LinearSolution]  # (a, b, lower, shift)
    # `replace` does not copy this field, so no fused kernel can pass by a swapped stage.
    fused: Fused = field(default=NOTHING_FUSED, init=False)
    # Nor this one: whether the launches may be traced once for a shape, and then replayed.
    replayed: bool = field(default=False, init=False)
    # The stages that need no check. `replace` copies this field; None stands for all given here.
    trusted: Mapping[str, object] | None = field(default=None, repr=False)
    # A set that is built without these two gets the stock ones when it is run.
    equilibrate: Callable[..., Equilibrated] = left_out  # (a, b, lower, type, *overwrite)
    scale_rows: Callable[[Array, Array, int], Array] = left_out  # (v, rows, type), and orients v

    def __post_init__(self) -> None:
        given = {name: getattr(self, name) for name in CONTRACTS}
        if self.trusted is None:
            object.__setattr__(self, "trusted", given)
            return
        for name, stage in given.items():
            if stage is self.trusted[name]:
                continue
            if not callable(stage):
                raise TypeError(f"stage {name!r} must be a function, got {stage!r}")
            function = stage.function if isinstance(stage, Checked) else stage
            object.__setattr__(self, name, Checked(name, self.device, function, CONTRACTS[name]))

    def fusing(self, fused: Fused, replayed: bool = False) -> "Stages":
        stages = replace(self)
        object.__setattr__(stages, "fused", fused)
        object.__setattr__(stages, "replayed", replayed)
        return stages
