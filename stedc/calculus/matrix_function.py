"""f(A) = V f(Λ) Vᴴ, and its derivative by the formula of Daleckii and Krein.

    df(A) = V (D ∘ Vᴴ dA V) Vᴴ,    D[i, j] = f[λ[i], λ[j]]

No gap divides anything, so it holds at repeated eigenvalues too. D is real and symmetric, so the
same formula takes the gradient of f(A) to that of A.
"""

from math import inf
from typing import NamedTuple

from stedc.calculus import clusters
from stedc.calculus.algebra import (
    Algebra,
    adjoint,
    diagonal,
    from_triangle,
    hermitian_part,
    pairs,
    steps,
)
from stedc.calculus.scalars import Domain, Scalar, of_flat_ends
from stedc.records import Array


class Mapped(NamedTuple):
    """A spectrum after f, widened. A matrix that has failed is NaN."""

    values: Array  # (..., n). They have derivatives by A only if f may couple the eigenvalues.
    differences: Array | None  # D, (..., n, n); for such an f, without its diagonal
    failed: Array  # (..., n): where f is not finite


class MatrixFunction(NamedTuple):
    """f(max(λ + shift, floor)) of each eigenvalue λ, or 0 where `rtol` drops it."""

    f: Scalar
    shift: Array = 0.0  # this and `floor` are numbers, or arrays (..., 1)
    floor: Array = -inf
    rtol: float | None = None
    lower: bool | None = None  # None reads both triangles
    eps: float = 0.0  # of the input's entries

    @property
    def name(self) -> str:
        return self.f.name

    # torch 2.7 cannot compile a named tuple's property, so this and `has_floor` are methods.
    def weighs_negatives(self) -> bool:
        """Whether it matters that a negative eigenvalue may be only rounding."""
        if self.f.domain is Domain.ANY or not isinstance(self.shift, float):
            return self.f.domain is not Domain.ANY
        floored = isinstance(self.floor, float) and self.floor >= max(self.shift, 0)
        return not floored and (self.shift > 0 or self.f.domain is Domain.NOT_NEGATIVE)

    def uncertainty(self, eps_of_solve: float) -> float:
        """Of an entry: its own rounding, and some more for the arithmetic that formed it."""
        return self.eps + clusters.TIE * eps_of_solve

    def highest(self, algebra: Algebra, a: Array, v: Array) -> Array:
        """The most that each eigenvalue could be, (..., n), had A's entries not been rounded.

        That is vᴴ A v plus eps |v|ᵀ |A| |v|. The first term is free of the solver's own error,
        which is as large as eps ‖A‖. For the second, the smaller of two cheap bounds serves.
        """
        xp, limits = algebra.xp, algebra.xp.finfo(v.real.dtype)
        a, v = (algebra.widen(algebra.constant(x)) for x in (a, v))
        a = a if self.lower is None else from_triangle(xp, a, self.lower)
        quotients, sizes = (v.conj() * algebra.product(a, v)).sum(-2).real, abs(v)
        by_rows = (sizes * sizes * abs(a).sum(-1)[..., None]).sum(-2)
        by_diagonal = (sizes * xp.sqrt(abs(diagonal(a)))[..., None]).sum(-2) ** 2
        bound = self.uncertainty(float(limits.eps)) * xp.minimum(by_rows, by_diagonal)
        return quotients + bound + float(limits.tiny)

    def of_spectrum(
        self, algebra: Algebra, w: Array, highest: Array | None, differentiable: bool
    ) -> Mapped:
        xp, dtype, f = algebra.xp, w.dtype, self.f
        x = self._arguments(algebra, algebra.widen(w), highest)
        kept = self.rtol is None or abs(x) > self.rtol * clusters.magnitude(algebra, x)
        values = f.values(
            algebra, self._raised(xp, x if f.may_couple else algebra.constant(x), kept), dtype
        )
        values = values if kept is True else xp.where(kept, values, 0)
        failed = ~(abs(values) <= float(xp.finfo(dtype).max))
        values = xp.where(failed.any(-1)[..., None], xp.nan, values)
        if not differentiable:
            return Mapped(values, None, failed)
        differences = self._differences(algebra, x, kept, dtype)
        if f.may_couple:
            differences = xp.tril(differences, -1) + xp.triu(differences, 1)
        if f.by_index:  # a projector that cuts through a repeated eigenvalue has no derivative
            tied, _ = clusters.tied_and_close(algebra, w, float(xp.finfo(dtype).eps))
            differences = xp.where(tied & (differences != 0), xp.nan, differences)
        return Mapped(
            values, xp.where(failed.any(-1)[..., None, None], xp.nan, differences), failed
        )

    def _arguments(self, algebra: Algebra, w: Array, highest: Array | None) -> Array:
        """The shifted eigenvalues. What is negative by rounding alone is 0, before or after."""
        xp, shift = algebra.xp, self.shift
        if highest is not None:
            w = xp.where((w < 0) & (highest >= 0) & (shift > 0), w - algebra.constant(w), w)
        x = w if isinstance(shift, float) and not shift else w + shift
        if highest is not None and self.f.domain is Domain.NOT_NEGATIVE:
            x = xp.where((x < 0) & (highest + shift >= 0), 0, x)
        return x

    def has_floor(self) -> bool:
        return not self.f.by_index and (not isinstance(self.floor, float) or self.floor > -inf)

    def is_bare(self) -> bool:
        """Whether f gets the eigenvalues as they are."""
        is_shifted = not isinstance(self.shift, float) or self.shift != 0
        return not is_shifted and not self.has_floor() and self.rtol is None

    def _raised(self, xp: Array, x: Array, kept: Array) -> Array:
        x = xp.where(x <= self.floor, self.floor, x) if self.has_floor() else x
        return x if kept is True else xp.where(kept, x, 0)

    def _differences(self, algebra: Algebra, x: Array, kept: Array, dtype: Array) -> Array:
        """By the chain rule, in which a flat step beats an infinite one."""
        xp, raised = algebra.xp, self._raised(algebra.xp, x, kept)
        found = self.f.differences(algebra, raised, dtype)
        if self.f.domain is Domain.NOT_NEGATIVE:
            found = xp.where(pairs(raised == 0)[0] & pairs(raised == 0)[1], 0, found)
        if self.has_floor():
            inner = of_flat_ends(algebra, x, raised, x > self.floor)
            found = xp.where(inner == 0, 0, found) * inner
        if kept is True:
            return found
        (left, right) = pairs(kept)
        values = xp.where(kept, self.f.values(algebra, raised, dtype), 0)
        return xp.where(left & right, found, steps(values) / xp.where(left ^ right, steps(x), 1))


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
    couples: bool  # whether the values have their own derivative by A

    @classmethod
    def of(
        cls, algebra: Algebra, w: Array, v: Array, d: Array, couples: bool, again: bool
    ) -> "Linearized":
        """`again` says that the derivative may itself be differentiated."""
        v = algebra.widen(v)
        return cls(algebra, w, clusters.guarded(algebra, w, v) if again else v, d, couples)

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
        """Where the values do not show their dependence on A, a mixed derivative must be NaN."""
        if self.couples:
            return 1
        return clusters.one_without_derivative(self.algebra, self.w, (self.w == self.w).all(-1))
