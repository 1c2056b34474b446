"""The derivatives of eigenpairs, for a Hermitian A and for pencils.

With P = Xᴴ dA X, Q = Yᴴ dB Y, and M[i, j] = (λ[i] + λ[j]) / 2,

    R = P + s M ∘ Q,    dλ = diag(R),    dV = V (F ∘ R + t Q / 2),

where F[i, j] is 1 / (λ[j] - λ[i]), or 0 within a repeated eigenvalue. Without B, Q = 0.

    type    X       Y       s    t
     1      V       V      -1   -1
     2      V⁻ᴴ     V      +1   -1
     3      V       V⁻ᴴ    +1   +1

The formulas are made of differentiable operations on (w, v), which gives all higher derivatives.
"""

from typing import NamedTuple

from stedc.calculus import clusters
from stedc.calculus.algebra import Algebra, adjoint, diagonal, hermitian_part, pairs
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
        """(dw, dv) in forward mode. No loss is known yet, so A must show what is repeated."""
        algebra, (s, t) = self.algebra, _SIGNS[self.type]
        r = 0 if da is None else self._projected(da, self.x)
        if db is not None:
            q = self._projected(db, self.y)
            r = r + s * self._means() * q
        w, a, x = (algebra.constant(y) for y in (self.w, algebra.widen(a), self.x))
        repeated = clusters.repeated(algebra, w, self._from_triangle(a, lower), x, self.eps)
        mixing = r * self._inverse_gaps(repeated)
        return diagonal(r), algebra.product(self.v, mixing if db is None else mixing + t / 2 * q)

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
        overlap = algebra.product(adjoint(self.v), algebra.widen(grad_v))
        grad_r = self._rotations(overlap)
        if grad_w is not None:
            grad_r = grad_r + algebra.diagonal_matrix(grad_w)
        grad_a = algebra.product(self.x, grad_r, adjoint(self.x))
        if not of_b:
            return grad_a, None
        grad_q = s * self._means() * grad_r + t / 2 * hermitian_part(overlap)
        return grad_a, algebra.product(self.y, grad_q, adjoint(self.y))

    def _rotations(self, overlap: Array) -> Array:
        """F ∘ the skew part of Vᴴ grad_v.

        If a loss does not depend on the basis of a cluster, the skew part is rounding noise there.
        Where gap and numerator are both noise, the numerator is taken away, as a constant.
        """
        algebra, skew = self.algebra, overlap - adjoint(overlap)
        w, fixed = algebra.constant(self.w), algebra.constant(skew)
        tied, close = clusters.tied_and_close(algebra, w, self.eps)
        norms = algebra.xp.linalg.vector_norm(algebra.constant(overlap), axis=-2)
        left, right = pairs(norms * (clusters.NOISE * self.eps))
        noise = fixed * (close & (abs(fixed) <= left + right))
        return (skew - noise) * self._inverse_gaps(tied, 0.5)

    def _inverse_gaps(self, repeated: Array, numerator: float = 1.0) -> Array:
        left, right = pairs(self.w)
        return numerator / self.algebra.xp.where(repeated, float("inf"), right - left)

    def _means(self) -> Array:
        left, right = pairs(self.w / 2)
        return left + right

    def _projected(self, change: Array, basis: Array) -> Array:
        algebra = self.algebra
        return hermitian_part(algebra.product(adjoint(basis), algebra.widen(change), basis))

    def _from_triangle(self, a: Array, lower: bool) -> Array:
        strict = self.algebra.xp.tril(a, -1) if lower else self.algebra.xp.triu(a, 1)
        return strict + adjoint(strict) + self.algebra.diagonal_matrix(diagonal(a))
