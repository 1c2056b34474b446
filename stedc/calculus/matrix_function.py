"""f(A) = V f(Λ) Vᴴ, and its derivative by the formula of Daleckii and Krein.

    df(A) = V (D ∘ Vᴴ dA V) Vᴴ,    D[i, j] = f[λ[i], λ[j]]

No gap divides anything, so it holds at repeated eigenvalues too. D is real and symmetric, so the
same formula takes the gradient of f(A) to that of A.
"""

from math import inf
from typing import NamedTuple

from stedc.calculus import clusters
from stedc.calculus.algebra import Algebra, adjoint, diagonal, hermitian_part
from stedc.calculus.scalars import Clip, Domain, Scalar
from stedc.records import Array
from stedc.status import OUTSIDE_DOMAIN


class Mapped(NamedTuple):
    """A spectrum after f, widened. A matrix that has failed is NaN."""

    values: Array  # (..., n), which has derivatives only by parameters that f holds
    differences: Array | None  # D, (..., n, n)
    valid: Array  # (...)

    def status(self, algebra: Algebra, info: Array) -> Array:
        """The solve's `info`, with the failures of f."""
        return algebra.xp.where((info == 0) & ~self.valid, OUTSIDE_DOMAIN, info)


class MatrixFunction(NamedTuple):
    """f(max(λ + shift, floor)) of each eigenvalue λ, and how to solve for them."""

    f: Scalar
    shift: float
    floor: float
    check: bool
    lower: bool
    device: str | None

    def of_spectrum(self, algebra: Algebra, w: Array, differentiable: bool) -> Mapped:
        xp, dtype, limits = algebra.xp, w.dtype, algebra.xp.finfo(w.dtype)
        x, floor = self._arguments(algebra, algebra.widen(w), float(limits.eps))
        raised = x if floor is None else floor.values(algebra, x, dtype)
        values = self.f.values(algebra, algebra.constant(raised), dtype)
        valid = (abs(values) <= float(limits.max)).all(-1)
        values = xp.where(valid[..., None], values, xp.nan)
        if not differentiable:
            return Mapped(values, None, valid)
        differences = self.f.differences(algebra, raised, dtype)
        if floor is not None:  # the chain rule, in which a flat step beats an infinite one
            inner = floor.differences(algebra, x, dtype)
            differences = xp.where(inner == 0, 0, differences) * inner
        return Mapped(values, xp.where(valid[..., None, None], differences, xp.nan), valid)

    def _arguments(self, algebra: Algebra, w: Array, eps: float) -> tuple[Array, Clip | None]:
        """The shifted eigenvalues, and the floor that is still to be applied."""
        xp, x, floor = algebra.xp, w + self.shift if self.shift else w, self.floor
        if self.f.domain is Domain.NOT_NEGATIVE and floor < 0:
            x, floor = xp.where(x < -clusters.resolution(algebra, w, eps), xp.nan, x), 0.0
        elif self.f.domain is Domain.POSITIVE and floor <= 0 < self.shift:
            # Where rounding has taken a zero further down than the shift makes up for
            lost = (x <= 0) & (w >= -clusters.resolution(algebra, w, eps))
            x = xp.where(lost, w - algebra.constant(w) + self.shift, x)
        return x, None if floor == -inf else Clip(floor, inf)


def compose(algebra: Algebra, v: Array, values: Array) -> Array:
    """V diag(values) Vᴴ, exactly Hermitian."""
    q = algebra.widen(v)
    composed = algebra.product(q * values[..., None, :], adjoint(q))
    return hermitian_part(algebra.cast(composed, v.dtype))


class Linearized(NamedTuple):
    """The derivative of `compose` by A, and by the parameters that the values may have."""

    algebra: Algebra
    w: Array
    v: Array  # widened
    differences: Array

    @classmethod
    def of(cls, algebra: Algebra, w: Array, v: Array, d: Array, again: bool) -> "Linearized":
        """`again` says that the derivative may itself be differentiated."""
        v = algebra.widen(v)
        return cls(algebra, w, clusters.guarded(algebra, w, v) if again else v, d)

    def tangent(self, da: Array | None, dvalues: Array | None) -> Array:
        inner = 0 if da is None else self.differences * self._projected(da)
        if dvalues is not None:
            inner = inner + self.algebra.diagonal_matrix(dvalues * self._unmixed())
            inner = self.algebra.cast(inner, self.v.dtype)
        return self._restored(inner)

    def gradients(self, grad: Array, of_a: bool, of_values: bool) -> tuple[Array, Array]:
        """Each is None unless it is asked for."""
        projected = self._projected(grad)
        return (
            self._restored(self.differences * projected) if of_a else None,
            diagonal(projected) * self._unmixed() if of_values else None,
        )

    def _projected(self, change: Array) -> Array:
        return self.algebra.product(adjoint(self.v), self.algebra.widen(change), self.v)

    def _restored(self, inner: Array) -> Array:
        return hermitian_part(self.algebra.product(self.v, inner, adjoint(self.v)))

    def _unmixed(self) -> Array:
        """The values do not show their dependence on A, so a mixed derivative must be NaN."""
        return clusters.one_without_derivative(self.algebra, self.w, (self.w == self.w).all(-1))
