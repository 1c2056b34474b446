"""Which computed eigenvalues stand for one repeated eigenvalue.

No threshold on the gap can tell: distinct small eigenvalues may lie closer together than rounding
spreads a large cluster. So there are two thresholds, and between them other evidence decides.

    tied:   gap <= TIE eps |λ|, so that the gap has no digits. They are one eigenvalue.
    close:  gap <= resolution, a multiple of eps max|λ|. They may be one.

Everywhere, w (..., n) ascends, and `eps` is that of the solve.
"""

from stedc.calculus.algebra import Algebra, pairs, steps, sums
from stedc.records import Array

TIE = 16
LINK = 8  # neighbours in a cluster lie within this many times their estimated errors
NOISE = 2  # in eps: the rounding error of an entry of Vᴴ G, relative to the norm of its column


def magnitude(algebra: Algebra, w: Array) -> Array:
    """max|λ|, as (..., 1)."""
    return algebra.xp.maximum(-w[..., :1], w[..., -1:])


def spread(n: int, eps: float) -> float:
    """How far rounding may have moved an eigenvalue, relative to max|λ|."""
    return (TIE + 8 * n**0.5) * eps


def resolution(algebra: Algebra, w: Array, eps: float) -> Array:
    """That distance itself, as (..., 1)."""
    return magnitude(algebra, w) * spread(w.shape[-1], eps)


def tied_and_close(algebra: Algebra, w: Array, eps: float) -> tuple[Array, Array]:
    """Symmetric masks (..., n, n)."""
    (left, right), sizes = pairs(w), pairs(abs(w) * (TIE * eps))
    gaps = abs(right - left)
    return gaps <= algebra.xp.maximum(*sizes), gaps <= resolution(algebra, w, eps)[..., None]


def is_undefined(
    algebra: Algebra, w: Array, skew: Array, norms: Array, grad_w: Array | None, eps: float
) -> Array:
    """Whether reverse mode leaves out a term that the loss needs, for each matrix (...).

    `skew` is that of Vᴴ grad_v, whose columns have these `norms`. A loss that tells tied vectors
    apart has no derivative. One like V f(Λ) Vᴴ has a term f′ in a cluster, which is 0 / 0 here.
    Such a loss uses w and the cluster's vectors; or, where f is 0, it shows in grad_w alone.
    """
    xp, n, (tied, close) = algebra.xp, w.shape[-1], tied_and_close(algebra, w, eps)
    both, gaps = sums(norms), abs(steps(w))
    found = tied & (abs(skew) > eps**0.5 * both)
    if grad_w is not None:
        size = xp.linalg.vector_norm(grad_w, axis=-1)[..., None, None]
        differ = abs(steps(grad_w)) > eps**0.5 * size
        used = (both > 0) | differ | (norms == 0).all(-1)[..., None, None]
        # A term that is noise over its gap counts unless it is small beside the whole gradient.
        noise = NOISE * eps * both
        counts = close & (abs(skew) <= noise) & (noise >= eps**0.25 * n**0.5 * size * gaps)
        found = found | (used & (tied | counts))
    return xp.triu(found, 1).any(-1).any(-1)


def repeated(algebra: Algebra, w: Array, a: Array, basis: Array, eps: float) -> Array:
    """The pairs (..., n, n) that are one eigenvalue, as far as the matrix alone can tell.

    They are tied, or belong to a cluster: eigenvalues that are all close to each other and to no
    others, between which no gap stands out from the errors of its two ends.
    """
    tied, close = tied_and_close(algebra, w, eps)
    errors = _errors(algebra, w, a, basis, eps)
    neighbourhood = _chained(algebra, w, resolution(algebra, w, eps))
    isolated = (neighbourhood == close).all(-1)[..., None]
    linked = _chained(algebra, w, LINK * (errors + algebra.xp.roll(errors, 1, -1)))
    return tied | (close & linked & isolated & isolated.mT)


def _chained(algebra: Algebra, w: Array, reach: Array) -> Array:
    """The pairs between which each eigenvalue is within its `reach` of the one before."""
    left, right = pairs(algebra.xp.cumsum(w - algebra.xp.roll(w, 1, -1) > reach, -1))
    return left == right


def _errors(algebra: Algebra, w: Array, a: Array, basis: Array, eps: float) -> Array:
    """Each eigenvalue's distance from its Rayleigh quotient, the diagonal of basisᴴ a basis, plus
    what independent relative errors of eps in the entries of `a` would cause."""
    xp, scale = algebra.xp, magnitude(algebra, w)
    scale = xp.where(scale > 0, scale, 1)
    weights, squares = abs(basis) ** 2, abs(a / scale[..., None]) ** 2
    quotients = (basis.conj() * algebra.product(a, basis)).sum(-2).real
    variances = (weights * algebra.product(squares, weights)).sum(-2)
    return abs(w - quotients) + eps * scale * xp.sqrt(variances)


def guarded(algebra: Algebra, w: Array, v: Array) -> Array:
    """v, with a derivative of NaN for each matrix that has close eigenvalues. w is as solved."""
    reach = resolution(algebra, w, float(algebra.xp.finfo(w.dtype).eps))
    close = (w[..., 1:] - w[..., :-1] <= reach).any(-1)
    return v * one_without_derivative(algebra, w, close)[..., None]


def one_without_derivative(algebra: Algebra, w: Array, where: Array) -> Array:
    """Ones (..., 1), whose derivative by w is NaN for the matrices `where`, and otherwise 0.

    A first derivative that leaves terms out is multiplied by it, so that it cannot be
    differentiated to a wrong number. The NaN is 0 times the slope of a square root at 0.
    """
    zero = (w - algebra.constant(w)).sum(-1)
    return (1 + algebra.xp.sqrt(zero + ~where) * (zero * where))[..., None]
