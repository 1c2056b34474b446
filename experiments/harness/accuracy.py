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


def require_accurate(worst: Array, problem: object) -> None:
    if not (largest := float(worst.max())) <= ratios.LIMIT:
        raise ArithmeticError(f"{problem} is not solved accurately: a ratio is {largest:.3g}")
