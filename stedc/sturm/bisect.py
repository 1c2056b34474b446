"""Count the eigenvalues up to a shift, and close in on a few of them (LAPACK: laneg, stebz)."""

from collections.abc import Iterator

import numpy as np

from stedc.constants import PIVOT_FLOOR
from stedc.records import Array

KEY_BITS = 63  # the doubles between -2 and 2 are numbered by that many, in their own order
SHIFTS = 512  # that a pass takes for hardly more time than one, in NumPy


def pivots(d: Array, e: Array, x: Array) -> Iterator[Array]:
    """Row by row, the D (batch, m) of T - x I = L D Lᵀ, for the shifts x (batch, m)."""
    squares, pivot = np.roll(e, 1, axis=1).astype(np.float64) ** 2, np.ones_like(x)
    for diagonal, square in zip(d.T[:, :, None], squares.T[:, :, None], strict=True):
        pivot = diagonal - x - square / pivot
        pivot[abs(pivot) < PIVOT_FLOOR] = -PIVOT_FLOOR
        yield pivot


def count_up_to(d: Array, e: Array, x: Array) -> Array:
    """How many eigenvalues are at most x (batch, m). As many pivots are negative."""
    counts = np.zeros(x.shape, np.int32)
    for pivot in pivots(d, e, x):
        counts += pivot < 0
    return counts


def passes(shifts_each: int) -> list[tuple[int, int]]:
    """For each pass, the bits of an eigenvalue that it finds, and how many are left after it."""
    most = shifts_each.bit_length() - 1
    return [(min(most, left), max(left - most, 0)) for left in range(KEY_BITS, 0, -most)]


def bisect(d: Array, e: Array, columns: range) -> tuple[Array, Array]:
    """Those eigenvalues (batch, k), in double precision and in that of d.

    Each is the least double with more eigenvalues up to it than its index. The shifts are evenly
    spaced among the doubles, so a tiny eigenvalue gets as many digits as a large one.
    """
    index = np.array(columns)[:, None]
    upper = np.full((len(d), len(columns), 1), 1 << (KEY_BITS - 1))
    for bits, left in passes(max(2, SHIFTS // upper.size)):
        keys = upper - (np.arange(1 << bits) << left)
        counts = count_up_to(d, e, _shift(keys).reshape(len(d), -1)).reshape(keys.shape)
        upper = np.where(counts > index, keys, upper).min(axis=2, keepdims=True)
    w = _shift(upper[:, :, 0])
    w[abs(w) < 4 * PIVOT_FLOOR] = 0
    return w, w.astype(d.dtype)


def _shift(keys: Array) -> Array:
    """Twice the doubles with those numbers, since the eigenvalues reach 3."""
    return 2 * np.sign(keys) * abs(keys).view(np.float64)
