"""The derivatives of eigenpairs, for a Hermitian A and for pencils.

With P = Xᴴ dA X, Q = Yᴴ dB Y, and M[i, j] = (λ[i] + λ[j]) / 2,

    R = P + s M ∘ Q,    dλ = diag(R),    dV = V (F ∘ R + t Q / 2),

where F[i, j] is 1 / (λ[j] - λ[i]), or 0 within a repeated eigenvalue. Without B, Q = 0.

    type    X       Y       s    t
     1      V       V      -1   -1
     2      V⁻ᴴ     V      +1   -1
     3      V       V⁻ᴴ    +1   +1

A complex vector also turns its phase, so that its first entry stays real. Where a term that is left
out would count, the derivative is NaN: see `clusters.is_undefined`.

The formulas are made of differentiable operations on (w, v), which gives all higher derivatives.
"""

from typing import NamedTuple

from stedc.calculus import clusters
from stedc.calculus.algebra import (
    Algebra,
    adjoint,
    diagonal,
    from_triangle,
    hermitian_part,
    steps,
    sums,
)
from stedc.records import Array

_SIGNS = {1: (-1, -1), 2: (1, -1), 3: (1, 1)}


class Eigenpairs(NamedTuple):
    """A whole solution, widened, with the X and Y of its type."""

    algebra: Algebra
    w: Array
    v: Array
    x: Array
    y: Array
    type: int
    eps: float

    @classmethod
    def of(cls, algebra: Algebra, w: Array, v: Array, type: int, again: bool) -> "Eigenpairs":
        """`again` says that the derivative may itself be differentiated."""
        eps = float(algebra.xp.finfo(w.dtype).eps)
        v = clusters.guarded(algebra, w, algebra.widen(v)) if again else algebra.widen(v)
        w = algebra.widen(w)
        dual = v if type == 1 else adjoint(algebra.inverse(v))
        return cls(algebra, w, v, dual if type == 2 else v, dual if type == 3 else v, type, eps)

    def tangents(
        self, a: Array, lower: bool, da: Array | None, db: Array | None
    ) -> tuple[Array, Array]:
        """(dw, dv) in forward mode. No loss is known yet, so A must show what is repeated,
        and the vectors of a repeated eigenvalue are NaN."""
        algebra, (s, t) = self.algebra, _SIGNS[self.type]
        r = 0 if da is None else self._projected(da, self.x)
        if db is not None:
            q = self._projected(db, self.y)
            r = r + s * self._means() * q
        w, a, x = (algebra.constant(y) for y in (self.w, algebra.widen(a), self.x))
        xp = algebra.xp
        repeated = clusters.repeated(algebra, w, from_triangle(xp, a, lower), x, self.eps)
        mixing = r * self._inverse_gaps(repeated)
        dv = algebra.product(self.v, mixing if db is None else mixing + t / 2 * q)
        if "complex" in str(dv.dtype):
            dv = dv - 1j * self.v * (dv[..., :1, :].imag * self._inverse_first())
        return diagonal(r), dv * xp.where(repeated.sum(-1) > 1, xp.nan, 1)[..., None, :]

    def gradients(
        self, grad_w: Array | None, grad_v: Array | None, of_b: bool
    ) -> tuple[Array, Array | None]:
        """Those of A and, if `of_b`, of B, in reverse mode. Both are Hermitian."""
        algebra, (s, t) = self.algebra, _SIGNS[self.type]
        if grad_v is None:
            grad_w = algebra.widen(grad_w)[..., None, :]
            grad_a = algebra.product(self.x * grad_w, adjoint(self.x))
            if not of_b:
                return grad_a, None
            weighted = self.y * (s * grad_w * self.w[..., None, :])
            return grad_a, algebra.product(weighted, adjoint(self.y))
        overlap = algebra.product(adjoint(self.v), self._with_phases(algebra.widen(grad_v)))
        grad_r = self._rotations(overlap, grad_w)
        if grad_w is not None:
            grad_r = grad_r + algebra.diagonal_matrix(grad_w)
        grad_a = algebra.product(self.x, grad_r, adjoint(self.x))
        if not of_b:
            return grad_a, None
        grad_q = s * self._means() * grad_r + t / 2 * hermitian_part(overlap)
        return grad_a, algebra.product(self.y, grad_q, adjoint(self.y))

    def _rotations(self, overlap: Array, grad_w: Array | None) -> Array:
        """F ∘ the skew part of Vᴴ grad_v.

        If a loss does not depend on the basis of a cluster, the skew part is rounding noise there.
        Where gap and numerator are both noise, the numerator is taken away, as a constant.
        """
        algebra, skew = self.algebra, overlap - adjoint(overlap)
        w, fixed = algebra.constant(self.w), algebra.constant(skew)
        tied, close = clusters.tied_and_close(algebra, w, self.eps)
        norms = algebra.xp.linalg.vector_norm(algebra.constant(overlap), axis=-2)
        noise = fixed * (close & (abs(fixed) <= sums(norms * (clusters.NOISE * self.eps))))
        grad_w = None if grad_w is None else algebra.widen(algebra.constant(grad_w))
        undefined = clusters.is_undefined(algebra, w, fixed, norms, grad_w, self.eps)
        halves = algebra.xp.where(undefined, algebra.xp.nan, 0.5)[..., None, None]
        return (skew - noise) * self._inverse_gaps(tied) * halves

    def _inverse_first(self) -> Array:
        """1 / v[0], (..., 1, n). It is 0 where v[0] is noise, and NaN where that is nearly so."""
        xp, first = self.algebra.xp, self.v[..., :1, :].real
        norms = xp.linalg.vector_norm(self.algebra.constant(self.v), axis=-2)[..., None, :]
        holds = first * first.shape[-1] ** 0.5 > self.eps**0.5 * norms
        inverse = holds / xp.where(holds, first, 1)
        return xp.where(holds | (first <= clusters.TIE * self.eps * norms), inverse, xp.nan)

    def _with_phases(self, grad_v: Array) -> Array:
        """With what a loss that depends on a vector's phase owes to its first entry."""
        if "complex" not in str(grad_v.dtype):
            return grad_v
        xp, constant = self.algebra.xp, self.algebra.constant
        torque = (self.v.conj() * grad_v).sum(-2).imag[..., None, :]
        norms = [xp.linalg.vector_norm(constant(x), axis=-2) for x in (self.v, grad_v)]
        is_noise = abs(constant(torque)) <= (self.eps**0.5 * norms[0] * norms[1])[..., None, :]
        inverse = self._inverse_first()
        inverse = xp.where(inverse > 0, inverse, xp.where(is_noise, 0, xp.nan))
        is_first = xp.cumsum(xp.ones_like(constant(self.w)), -1)[..., None] == 1
        return grad_v - 1j * (torque - constant(torque) * is_noise) * inverse * is_first

    def _inverse_gaps(self, repeated: Array) -> Array:
        return 1 / self.algebra.xp.where(repeated, float("inf"), -steps(self.w))

    def _means(self) -> Array:
        return sums(self.w / 2)

    def _projected(self, change: Array, basis: Array) -> Array:
        algebra = self.algebra
        return hermitian_part(algebra.product(adjoint(basis), algebra.widen(change), basis))
