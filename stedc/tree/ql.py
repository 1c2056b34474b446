"""QL with Wilkinson's shift, on many small tridiagonal matrices at once (LAPACK: steqr).

The matrices run along the last axis of every array, and take each sweep together. They come scaled
to entries near 2**top_exponent, which leaves the most room below for a graded matrix. The few whose
grading would defeat QL go to `jacobi.py`.
"""

import numpy as np

from stedc.constants import STEADY, SWEEPS_PER_EIGENVALUE, precision
from stedc.records import Array
from stedc.tree import jacobi
from stedc.tree.tear import splits


def diagonalize(
    d: Array, e: Array, columns: Array, upside_down: bool = False
) -> tuple[Array, Array, Array]:
    """(w, v, converged), with the matrices first and w ascending. The arguments are overwritten.

    d and e are (n, matrices), and e[-1] is ignored. columns[j] (rows, matrices) is column j of the
    matrix that the eigenvectors are to multiply. `upside_down` says that the caller's first row is
    the last one here.
    """
    floor = precision(d.dtype).smallest_coupling
    e[-1] = 0
    e[:-1][splits(d[:-1], e[:-1], d[1:], floor)] = 0
    d, e, columns = _larger_end_last(d, e, columns, upside_down)
    converged = np.ones(d.shape[1], bool)
    if (erratic := jacobi.is_erratic(d, e)).any():
        d[:, erratic], z, converged[erratic] = jacobi.diagonalize(d[:, erratic], e[:, erratic])
        columns[..., erratic] = sum(z[:, i, None] * x[:, erratic] for i, x in enumerate(columns))
        e[:, erratic] = 0
    for done in range(SWEEPS_PER_EIGENVALUE * len(d)):
        if not e.any():
            break
        _sweep(d, e, columns)
        # Each sweep carries the eigenvectors' first row one column further. A split that it has
        # not passed twice would cost tiny first components their digits, so only the floor counts.
        reached = np.arange(len(d) - 1)[:, None] < done
        e[:-1][splits(d[:-1] * reached, e[:-1], d[1:], floor)] = 0

    ascending = np.argsort(d.T, axis=1, kind="stable")
    w = np.ascontiguousarray(np.take_along_axis(d.T, ascending, axis=1))
    v = np.ascontiguousarray(np.take_along_axis(columns.T, ascending[:, None], axis=2))
    return w, v, (converged & ~e.any(axis=0)).astype(np.int32)


def _larger_end_last(
    d: Array, e: Array, columns: Array, upside_down: bool
) -> tuple[Array, Array, Array]:
    """Reverse each unreduced block that ends smaller than it starts, so QL becomes QR.

    A sweep starts at the last row. Small eigenvalues keep their digits if that is the large end.
    Where the ends are equal it starts at the caller's last row, which spares tiny first components.
    """
    row = np.arange(len(d))[:, None]
    top = np.maximum.accumulate(np.where(np.roll(e, 1, axis=0) == 0, row, 0))
    bottom = np.minimum.accumulate(np.where(e == 0, row, len(d))[::-1])[::-1]
    # A tear may have left a diagonal entry near 0, so a much larger coupling counts too.
    sizes = np.maximum(abs(d), np.maximum(abs(e), abs(np.roll(e, 1, axis=0))) / STEADY)
    first, last = (np.take_along_axis(sizes, end, axis=0) for end in (top, bottom))
    falls = last <= first if upside_down else last < first
    source = np.where(falls, top + bottom - row, row)
    return (
        np.take_along_axis(d, source, axis=0),
        np.take_along_axis(e, source - falls, axis=0),  # row -1 holds a zero too
        np.take_along_axis(columns, source[:, None], axis=0),
    )


def _sweep(d: Array, e: Array, columns: Array) -> None:
    """One QL step, in place, on the first unreduced block [top, bottom] of every matrix.

    Everything comes from the pivots of T - shift, as in the explicit step. Chasing a bulge would
    find the rotations by a difference that cancels in a graded matrix. But d changes by small
    corrections, as in the implicit step, so the shift never rounds it.
    """
    n, matrices = d.shape
    each = np.arange(matrices)
    top = np.argmax(e != 0, axis=0)
    bottom = np.argmax((e == 0) & (np.arange(n)[:, None] >= top), axis=0)
    busy = bottom > top

    coupling = np.where(busy, e[top, each], 1)
    half = (d[top + 1, each] - d[top, each]) / 2
    shift = d[top, each] - coupling * (
        coupling / (half + np.copysign(np.hypot(half, coupling), half))
    )
    pivot = d[bottom, each] - shift
    sine, cosine, moved = np.zeros_like(pivot), np.ones_like(pivot), np.zeros_like(pivot)
    for i in reversed(range(top[busy].min(), bottom.max())):
        inside = (top <= i) & (i < bottom)
        r, b = np.hypot(pivot, e[i]), cosine * e[i]
        s = np.divide(e[i], r, where=inside, out=np.zeros_like(r))
        c = np.divide(pivot, r, where=inside, out=np.ones_like(r))
        columns[i], columns[i + 1] = (
            c * columns[i] - s * columns[i + 1],
            s * columns[i] + c * columns[i + 1],
        )
        shifted = d[i] - shift
        # s (s shifted + c b), without the rounding of s and c
        correction, squares = e[i] * shifted + pivot * b, pivot * pivot + e[i] * e[i]
        correction = e[i] * np.divide(correction, squares, where=inside, out=np.zeros_like(r))
        for array, value in (
            (e[i + 1], sine * r),
            (d[i + 1], d[i + 1] - moved + correction),
            (moved, correction),
            (pivot, c * shifted - s * b),
            (sine, s),
            (cosine, c),
        ):
            np.copyto(array, value, where=inside)
    d[top, each] -= moved
    e[top, each] = sine * pivot
