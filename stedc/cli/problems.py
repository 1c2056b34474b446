"""The kinds of eigenproblem that the command solves."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias
from unicodedata import normalize

import numpy as np

from stedc.api.drivers import stevd, syevd, sygvd
from stedc.arrays import move
from stedc.cli.checks import check_shape, size_of
from stedc.cli.errors import CommandError
from stedc.records import Array
from stedc.status import Solution


class Dense(NamedTuple):
    a: Array  # (..., n, n), exactly Hermitian
    labels: tuple[str, ...] = ()  # of the rows, if they come from a table that has any

    def to(self, device: str) -> "Dense":
        return Dense(move(self.a, device))

    def solve(self, device: str) -> Solution:
        return syevd(self.a, device=device)

    def dense(self) -> "Dense":
        return self


class Tridiagonal(NamedTuple):
    d: Array  # (n,)
    e: Array  # (n - 1,)

    def to(self, device: str) -> "Tridiagonal":
        return Tridiagonal(move(self.d, device), move(self.e, device))

    def solve(self, device: str) -> Solution:
        return stevd(self.d, self.e, device=device)

    def dense(self) -> Dense:
        return Dense(np.diag(self.d) + np.diag(self.e, 1) + np.diag(self.e, -1))


class Pencil(NamedTuple):
    a: Array  # (..., n, n), exactly Hermitian
    b: Array  # likewise; the batch dimensions broadcast

    def to(self, device: str) -> "Pencil":
        return Pencil(move(self.a, device), move(self.b, device))

    def solve(self, device: str) -> Solution:
        return sygvd(self.a, self.b, device=device)


Input: TypeAlias = Dense | Tridiagonal | Pencil


def pencil(first: Dense, second: Dense) -> Pencil:
    """A v = λ B v, with B in the order of A's labels."""
    a, b = first.a, second.a
    sizes = f"A is {size_of(a.shape)}, but B is {size_of(b.shape)}"
    if a.shape[-1] != b.shape[-1]:
        raise CommandError(f"the sizes differ: {sizes}")
    try:
        shape = np.broadcast_shapes(a.shape, b.shape)
    except ValueError as error:
        raise CommandError(f"the batches differ: {sizes}") from error
    check_shape(shape, np.promote_types(a.dtype, b.dtype), matrices=2)
    order = label_order(second.labels, first.labels)
    return Pencil(a, b[np.ix_(order, order)] if order else b)


def label_order(labels: Sequence[str], wanted: Sequence[str]) -> list[int] | None:
    """Where each of `wanted` is in `labels`, if they are the same labels, letter case aside."""
    if list(labels) == list(wanted):
        return list(range(len(labels)))
    for key in (str, lambda label: normalize("NFKC", label).casefold()):
        places = {key(label): k for k, label in enumerate(labels)}
        if sorted(places) == sorted(map(key, wanted)):
            return [places[key(label)] for label in wanted]
    return None
