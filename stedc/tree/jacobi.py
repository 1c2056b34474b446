"""Jacobi's method, for the small tridiagonal matrices whose small eigenvalues QL would lose.

QL keeps them only if the rows' sizes fall or rise. A penalty in the middle, or a small row between
two large ones, lets a huge shift mix with small entries. Jacobi's rotations have no shift, and keep
those eigenvalues in any order of the rows (Demmel and Veselić). They cost about ten times as much.

The rotated matrix Zᵀ T Z is never stored. Each step forms the three entries that it needs from Z.
"""

from itertools import combinations

import numpy as np

from stedc.constants import JACOBI_SWEEPS, STEADY, precision
from stedc.records import Array


def is_erratic(d: Array, e: Array) -> Array:
    """Whether the rows' sizes both rise and fall steeply within an unreduced block.

    d and e are (n, matrices), and e[-1] is 0.
    """
    above = np.roll(e, 1, axis=0)
    # A coupling that a larger neighbour explains counts for what it adds to this row's eigenvalue.
    pairs = (abs(above), np.roll(abs(d), 1, axis=0)), (abs(e), np.roll(abs(d), -1, axis=0))
    shares = [x * x / np.maximum(np.maximum(x, y), np.finfo(d.dtype).tiny) for x, y in pairs]
    sizes = np.max([abs(d), *shares], axis=0)
    erratic = rises = falls = np.zeros(d.shape[1], bool)
    least = most = sizes[0]
    for size, joined in zip(sizes, above != 0, strict=True):
        rises = joined & (rises | (size > STEADY * least))
        falls = joined & (falls | (size * STEADY < most))
        least = np.where(joined, np.minimum(least, size), size)
        most = np.where(joined, np.maximum(most, size), size)
        erratic = erratic | (rises & falls)
    return erratic


def diagonalize(d: Array, e: Array) -> tuple[Array, Array, Array]:
    """(w, z, converged) of d and e (n, matrices): w[j] is unsorted, with the eigenvector z[j]."""
    n, eps, floor = len(d), np.finfo(d.dtype).eps, precision(d.dtype).smallest_coupling
    z, w = np.repeat(np.eye(n, dtype=d.dtype)[:, :, None], d.shape[1], axis=2), d.copy()
    for _ in range(JACOBI_SWEEPS):
        rotated = np.zeros(d.shape[1], bool)
        for p, q in combinations(range(n), 2):
            of_p, of_q = _times(d, e, z[p]), _times(d, e, z[q])
            w[p], w[q], coupling = _dot(z[p], of_p), _dot(z[q], of_q), _dot(z[p], of_q)
            rounding = _dot(abs(z[p]), _times(abs(d), abs(e), abs(z[q])))
            counts = (
                abs(coupling) > eps * np.maximum(2 * rounding, np.sqrt(abs(w[p] * w[q]))) + floor
            )
            if counts.any():
                half = (w[q] - w[p]) / 2
                slope = half + np.copysign(np.hypot(half, coupling), half)
                t = np.divide(coupling, slope, where=counts, out=np.zeros_like(slope))
                c = 1 / np.hypot(t, 1)
                z[p], z[q] = c * z[p] - t * c * z[q], t * c * z[p] + c * z[q]
                rotated |= counts
        if not rotated.any():
            break
    return w, z, ~rotated


def _times(d: Array, e: Array, x: Array) -> Array:
    y = d * x
    y[:-1] += e[:-1] * x[1:]
    y[1:] += e[:-1] * x[:-1]
    return y


def _dot(x: Array, y: Array) -> Array:
    """Term after term, so that the rounding does not depend on how many matrices there are."""
    return np.cumsum(x * y, axis=0)[-1]
