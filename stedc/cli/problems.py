"""The kinds of problem that the command solves."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias
from unicodedata import normalize

import numpy as np

from stedc.arrays import move
from stedc.cli.checks import check_shape, size_of
from stedc.cli.errors import CommandError
from stedc.cli.hermitian import Faults
from stedc.cli.request import Request
from stedc.formats.lines import quoted
from stedc.records import Array
from stedc.solvers.band import lower_triangles


class Origin(NamedTuple):
    """What the files or the gallery said beside the entries."""

    labels: tuple[str, ...] = ()  # of the rows, if they come from a table that has any
    asymmetry: float | None = 0.0  # as `Hermitian.asymmetry`
    faults: Faults | None = None
    planted: np.ndarray | None = None  # (n,): the exact spectrum, if the gallery knows it
    column_labels: tuple[str, ...] = ()  # for an SVD, where they are not those of the rows


class Dense(NamedTuple):
    a: Array  # (..., n, n), exactly Hermitian
    origin: Origin = Origin()

    @property
    def shape(self) -> tuple[int, ...]:
        return self.a.shape

    @property
    def dtype(self) -> np.dtype:
        return self.a.dtype

    def to(self, device: str) -> "Dense":
        return self._replace(a=move(self.a, device))

    def dense(self) -> "Dense":
        return self


class Tridiagonal(NamedTuple):
    d: Array  # (n,)
    e: Array  # (n - 1,)
    origin: Origin = Origin()

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.d), len(self.d)

    @property
    def dtype(self) -> np.dtype:
        return self.d.dtype

    def to(self, device: str) -> "Tridiagonal":
        return self._replace(d=move(self.d, device), e=move(self.e, device))

    def dense(self) -> Dense:
        return Dense(np.diag(self.d) + np.diag(self.e, 1) + np.diag(self.e, -1), self.origin)


class Band(NamedTuple):
    """A large sparse matrix whose eigenvalues alone are wanted."""

    lower: Array  # (b + 1, n), in SciPy's storage
    origin: Origin = Origin()

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.lower.shape[1],) * 2

    @property
    def dtype(self) -> np.dtype:
        return self.lower.dtype

    def to(self, device: str) -> "Band":
        return self._replace(lower=move(self.lower, device))

    def dense(self) -> Dense:
        a = lower_triangles(self.lower.T[None])[0]
        return Dense(a + np.tril(a, -1).conj().T, self.origin)


class Pencil(NamedTuple):
    a: Array  # (..., n, n), exactly Hermitian
    b: Array  # likewise, and of the same dtype; the batch dimensions broadcast
    origin: Origin = Origin()
    rcond: float | None = None
    sigma: float | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return np.broadcast_shapes(self.a.shape, self.b.shape)

    @property
    def dtype(self) -> np.dtype:
        return self.a.dtype

    def to(self, device: str) -> "Pencil":
        return self._replace(a=move(self.a, device), b=move(self.b, device))


class General(NamedTuple):
    """Matrices whose SVD is wanted."""

    a: Array  # (..., m, n)
    origin: Origin = Origin()

    @classmethod
    def of(cls, hermitian: Dense | Tridiagonal) -> "General":
        a, origin = hermitian.dense()
        planted = None if origin.planted is None else np.sort(abs(origin.planted))[::-1]
        return cls(a, origin._replace(asymmetry=None, planted=planted))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.a.shape

    @property
    def dtype(self) -> np.dtype:
        return self.a.dtype

    def to(self, device: str) -> "General":
        return self._replace(a=move(self.a, device))


Matrix: TypeAlias = Dense | Tridiagonal | Band
Input: TypeAlias = Matrix | Pencil | General


def pencil(first: Matrix, second: Matrix, request: Request) -> Pencil:
    """A v = λ B v, with B in the order of A's labels."""
    sizes = f"A is {size_of(first.shape)}, but B is {size_of(second.shape)}"
    if first.shape[-1] != second.shape[-1]:
        has_spare_row = second.shape[-1] == first.shape[-1] + 1
        hint = "; if B starts with a header that is a number, remove it" if has_spare_row else ""
        raise CommandError(f"the sizes differ: {sizes}{hint}")
    try:
        shape = np.broadcast_shapes(first.shape, second.shape)
    except ValueError as error:
        raise CommandError(f"the batches differ: {sizes}") from error
    dtype = np.promote_types(first.dtype, second.dtype)
    check_shape(shape, dtype, request, matrices=2)
    a, b = (x.dense().a.astype(dtype, copy=False) for x in (first, second))
    if order := label_order(second.origin.labels, first.origin.labels):
        b = b[np.ix_(order, order)]
    else:
        _check_no_label_moves(first.origin.labels, second.origin.labels)
    return Pencil(a, b, _joined(first.origin, second.origin))


def label_order(labels: Sequence[str], wanted: Sequence[str]) -> list[int] | None:
    """Where each of `wanted` is in `labels`, if they are the same labels, letter case aside."""
    if list(labels) == list(wanted):
        return list(range(len(labels)))
    for key in str, _folded:
        places = {key(label): k for k, label in enumerate(labels)}
        if sorted(places) == sorted(map(key, wanted)):
            return [places[key(label)] for label in wanted]
    return None


def _folded(label: str) -> str:
    return normalize("NFKC", label).casefold()


def _check_no_label_moves(of_a: Sequence[str], of_b: Sequence[str]) -> None:
    """Labels that differ leave B in its own order, which a name that both have may contradict."""
    in_a = [_folded(x) for x in of_a]
    for k, (own, label) in enumerate(zip(in_a, of_b, strict=False), 1):
        if (name := _folded(label)) != own and name in in_a and any(map(str.isalpha, name)):
            odd = next((f"; A has no {quoted(x)}" for x in of_b if _folded(x) not in in_a), "")
            raise CommandError(
                f"A and B have different labels, in a different order: {quoted(label)} is "
                f"row {in_a.index(name) + 1} of A, but row {k} of B{odd}"
            )


def _joined(a: Origin, b: Origin) -> Origin:
    asymmetry = max((x.asymmetry for x in (a, b) if x.asymmetry is not None), default=None)
    faults = a.faults or b.faults
    if a.faults and b.faults:
        faults = a.faults._replace(info=np.where(a.faults.info, a.faults.info, b.faults.info))
    return Origin(a.labels or b.labels, asymmetry, faults)
