"""Sort the rows of a full matrix by size before it is reduced, and undo that on its eigenvectors.

The reduction keeps the small eigenvalues of a graded matrix only if it starts at the large rows.
But sorting also destroys structure that the reduction would have kept, such as that of a
tridiagonal matrix or of two uncoupled blocks. So a matrix stays as it is if it has a zero in a
small row or in its corner, and also if it has no small row.
"""

import numpy as np

from stedc.constants import LARGE_BITS
from stedc.records import Array, Sorted
from stedc.scaling.powers import largest_part


def sort_rows(a: Array) -> Sorted:
    """For scaled a (batch, n, n), in place."""
    sizes = largest_part(a).max(axis=2), abs(a.diagonal(0, 1, 2).real)
    rows = row_order(*sizes, ~a.all(axis=2), a[:, -1] == 0)
    for m in np.flatnonzero((np.diff(rows) < 0).any(axis=1)):
        a[m] = a[m][np.ix_(rows[m], rows[m])]
    return Sorted(a, rows)


def row_order(largest: Array, diagonal: Array, has_zero: Array, ends_in_zero: Array) -> Array:
    """`Sorted.rows`, from those facts of each row, which are all (batch, n).

    For a[i, j] = s[i] m[i, j] s[j], the diagonal shows s², and a row's largest entry shows s.
    Either shows too little where m is small, so the larger estimate counts. For a definite matrix
    that is the diagonal's. The large rows go by the diagonal alone, so a kernel need not read them.
    """
    top = np.ldexp(largest.dtype.type(1), np.frexp(largest.max(axis=1, keepdims=True))[1])
    sizes = np.maximum(diagonal, largest / top * largest)
    small = sizes < top / 4**LARGE_BITS
    stays = ~small.any(axis=1) | (small & has_zero).any(axis=1) | ends_in_zero[:, 0]
    order = np.lexsort([-np.where(small, sizes, diagonal), small])
    return np.where(stays[:, None], np.arange(order.shape[1]), order).astype(np.int32)


def restore_rows(v: Array, rows: Array) -> Array:
    """The eigenvectors v (batch, n, k) of the sorted matrices as those of the input, in place."""
    for m in np.flatnonzero((np.diff(rows) < 0).any(axis=1)):
        v[m, rows[m]] = v[m].copy()
    return v
