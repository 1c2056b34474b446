"""Apply a level's merge records to the eigenvectors of the halves (LAPACK: laed3)."""

import numpy as np

from stedc.records import Array, Columns, Merge
from stedc.tree.distances import distances


def merge_vectors(merge: Merge, halves: Array) -> Array:
    """diag(V_left, V_right) U, for halves (2 * merges, half, half).

    Each half meets only its own rows of U, so the zero blocks are never multiplied.
    """
    half = halves.shape[1]
    u = update_vectors(merge)
    return (halves @ u.reshape(-1, half, 2 * half)).reshape(u.shape)


def update_vectors(merge: Merge, strip: slice = slice(None)) -> Array:
    """Columns of U (merges, size, size): the updates' eigenvectors, in the halves' own order."""
    merge = merge._replace(columns=Columns(*(x[:, strip] for x in merge.columns)))
    (merges, size), width = merge.weights.shape, merge.columns.slot.shape[1]
    columns = np.zeros((merges, width, size), merge.weights.dtype)  # [merge, column, position]
    is_root = merge.columns.slot < merge.deflation.equation.count[:, None]
    _fill_roots(columns, merge, *np.nonzero(is_root))
    _fill_deflated(columns, merge, *np.nonzero(~is_root))
    u = np.empty((merges, size, width), columns.dtype)
    u[np.arange(merges)[:, None], merge.update.source] = columns.mT
    return u


def _fill_roots(columns: Array, merge: Merge, m: Array, column: Array) -> None:
    """weights / (poles - root), with each survivor's entry shared out along its chain's z."""
    equation, survivor = merge.deflation.equation, merge.deflation.survivor
    slot = np.maximum(survivor, 0)
    pole, total, weight = (
        np.take_along_axis(x, slot, axis=1) for x in (equation.poles, equation.z, merge.weights)
    )
    share = np.divide(merge.update.z, total, where=survivor >= 0, out=np.zeros_like(total)) * weight
    root = merge.columns.slot[m, column]
    by_position = equation._replace(poles=pole, count=np.full_like(equation.count, slot.shape[1]))
    origin = equation.poles[m, merge.roots.origin[m, root]]
    for chunk, delta in distances(by_position, m, origin, merge.roots.offset[m, root]):
        at = m[chunk], column[chunk]
        columns[at] = share[m[chunk]] / delta / merge.columns.norm[at][:, None]


def _fill_deflated(columns: Array, merge: Merge, m: Array, column: Array) -> None:
    """A unit vector for a negligible z; the vector that `Deflation` describes for a rotation."""
    deflation, z = merge.deflation, merge.update.z
    p = deflation.position[m, merge.columns.slot[m, column]]
    columns[m, column, p] = 1

    rotated = deflation.survivor[m, p] >= 0
    m, column, p = m[rotated], column[rotated], p[rotated]
    gathered = deflation.gathered[m, p]
    length = np.hypot(gathered, z[m, p])
    before = np.arange(z.shape[1]) < p[:, None]
    chain = before & (deflation.survivor[m] == deflation.survivor[m, p, None])
    columns[m, column] = chain * z[m] * (z[m, p] / length / gathered)[:, None]
    columns[m, column, p] = -gathered / length
