"""Scaling by the diagonal of a definite matrix, in powers of two."""

import numpy as np

from stedc.constants import (
    NOT_FINITE,
    SOLVED,
    precision,
)
from stedc.records import Array, Equilibrated, Scaled
from stedc.scaling.finish import orient
from stedc.scaling.powers import largest_part, times_power_of_two
from stedc.scaling.scale import hermitian


@np.errstate(all="ignore")
def equilibrate(b: Array, lower: bool, overwrite: bool) -> Equilibrated:
    """Scale one triangle of b by its diagonal, and complete it (LAPACK: poequb)."""
    b = hermitian(b, lower, overwrite)
    rows = row_exponents(b)
    both = rows[:, :, None] + rows[:, None]
    return Equilibrated(_scaled(b, both, 0 * both[:, :1, :1]), rows)


@np.errstate(all="ignore")
def scale_sides(a: Array, rows: Array, lower: bool, type: int, overwrite: bool) -> Scaled:
    """The A that goes with an equilibrated B: D A D for type 1, and otherwise D⁻¹ A D⁻¹.

    Its entries end below 2**top_exponent, not 1, which leaves C room both to grow and to be graded.
    """
    a, both = hermitian(a, lower, overwrite), rows[:, :, None] + rows[:, None]
    both = both if type == 1 else -both
    exponent = largest_exponent(a, both, axis=(1, 2)) - precision(a.dtype).top_exponent
    return _scaled(a, both, exponent)


def _scaled(x: Array, exponents: Array, whole: Array) -> Scaled:
    finite = np.isfinite(x).all(axis=(1, 2))
    x[...] = times_power_of_two(x, exponents - whole)
    x[~finite] = 0
    info = np.where(finite, SOLVED, NOT_FINITE).astype(np.int32)
    return Scaled(x, np.where(finite, whole[:, 0, 0], 0), info)


@np.errstate(all="ignore")
def scale_rows(v: Array, rows: Array, type: int) -> Array:
    """Orient the eigenvectors v (batch, n, k), and undo `equilibrate` on them."""
    return times_power_of_two(orient(v), (-rows if type == 3 else rows)[:, :, None])


def row_exponents(a: Array, shift: float = 0) -> Array:
    """The s (batch, n) with which 2**(2 s) brings the larger of |a[i, i]| and |shift| into [¼, 1).

    Scaling both sides by such powers changes no rounding in a Cholesky factorisation, so a pivot
    that is exactly zero stays so, and none underflows merely because its units are small.
    """
    sizes = np.maximum(abs(a.diagonal(0, 1, 2).real), abs(shift), dtype=np.float64)
    return np.ascontiguousarray(-np.frexp(np.where(np.isfinite(sizes), sizes, 0))[1] // 2)


def largest_exponent(x: Array, exponents: Array, axis: int | tuple[int, ...]) -> Array:
    """That of the largest part of x * 2**exponents, which may be out of range; 0 for zeros."""
    none = np.iinfo(np.int32).min
    each = np.frexp(largest_part(x))[1] + exponents
    largest = each.max(axis=axis, keepdims=True, where=x != 0, initial=none)
    return np.where(largest == none, 0, largest)
