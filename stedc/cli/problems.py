"""The two kinds of eigenproblem that the command solves."""

from typing import NamedTuple, TypeAlias

from stedc.arrays import move
from stedc.drivers import stevd, syevd
from stedc.records import Array
from stedc.reference import ratios
from stedc.reference.judges.errors import dense_tridiagonal
from stedc.status import Solution


class Dense(NamedTuple):
    a: Array  # (..., n, n), exactly Hermitian

    def to(self, device: str) -> "Dense":
        return Dense(move(self.a, device))

    def solve(self, device: str) -> Solution:
        return syevd(self.a, device=device)

    def residual(self, w: Array, v: Array) -> Array:
        return ratios.residual(self.a, w, v)

    def dense(self) -> Array:
        return self.a


class Tridiagonal(NamedTuple):
    d: Array  # (n,)
    e: Array  # (n - 1,)

    def to(self, device: str) -> "Tridiagonal":
        return Tridiagonal(move(self.d, device), move(self.e, device))

    def solve(self, device: str) -> Solution:
        return stevd(self.d, self.e, device=device)

    def residual(self, w: Array, v: Array) -> Array:
        return ratios.tridiagonal_residual(self.d, self.e, w, v)

    def dense(self) -> Array:
        return dense_tridiagonal(self.d[None], self.e[None])[0]


Problem: TypeAlias = Dense | Tridiagonal
