"""A time counts only if its result keeps the accuracy contract."""

from functools import reduce

from stedc.arrays import namespace
from stedc.records import Array
from stedc.reference import ratios


def worst_ratios(a: Array, w: Array, v: Array, expected: Array | None = None) -> Array:
    """One for each matrix. The eigenvalue error counts if there are `expected` eigenvalues."""
    errors = [ratios.residual(a, w, v), ratios.orthogonality(v)]
    if expected is not None:
        errors.append(ratios.eigenvalue_error(w, expected))
    return reduce(namespace(w).maximum, errors)


def worst_pencil_ratios(a: Array, b: Array, w: Array, v: Array) -> Array:
    """For a well-conditioned B = L Lᴴ. The columns of Lᴴ V must be orthonormal."""
    xp = namespace(w)
    orthogonality = ratios.orthogonality(xp.linalg.cholesky(b).conj().swapaxes(1, 2) @ v)
    return xp.maximum(ratios.pencil_residual(a, b, w, v), orthogonality)


def require_accurate(worst: Array, problem: object) -> None:
    if not (largest := float(worst.max())) <= ratios.LIMIT:
        raise ArithmeticError(f"{problem} is not solved accurately: a ratio is {largest:.3g}")
