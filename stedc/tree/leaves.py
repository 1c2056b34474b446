"""Solve all leaves at once by implicit QL with Wilkinson's shift, then sort (LAPACK: steqr).

Here the leaves run along the last axis of every array, and take each sweep together.
"""

import numpy as np

from stedc.records import Array, Spectrum, Torn
from stedc.tree.tear import splits

SWEEPS_PER_EIGENVALUE = 30


def solve_leaves(torn: Torn, vectors: bool) -> tuple[Spectrum, Array | None]:
    """Each leaf's ascending spectrum and, if asked, its eigenvectors (leaves, leaf, leaf)."""
    leaves, leaf = torn.d.shape
    d, e = torn.d.T.copy(), torn.e.T.copy()
    e[-1] = 0
    rows = np.eye(leaf, dtype=d.dtype)[:, slice(None) if vectors else [0, -1]]
    columns = np.repeat(rows[:, :, None], leaves, axis=2)
    for _ in range(SWEEPS_PER_EIGENVALUE * leaf):
        e[:-1][splits(d[:-1], e[:-1], d[1:])] = 0
        if not e.any():
            break
        _sweep(d, e, columns)

    ascending = np.argsort(d.T, axis=1, kind="stable")
    w = np.take_along_axis(d.T, ascending, axis=1)
    v = np.ascontiguousarray(np.take_along_axis(columns.T, ascending[:, None], axis=2))
    converged = (~e.any(axis=0)).astype(np.int32)
    ends = np.ascontiguousarray(v[:, [0, -1]])
    return Spectrum(np.ascontiguousarray(w), ends, converged), v if vectors else None


def _sweep(d: Array, e: Array, columns: Array) -> None:
    """One QL step, in place, on the first unreduced block [top, bottom] of every leaf."""
    leaf, leaves = d.shape
    each = np.arange(leaves)
    top = np.argmax(e != 0, axis=0)
    bottom = np.argmax((e == 0) & (np.arange(leaf)[:, None] >= top), axis=0)
    busy = bottom > top

    coupling = np.where(busy, e[top, each], 1)
    half = (d[top + 1, each] - d[top, each]) / 2
    shift = d[top, each] - coupling * (
        coupling / (half + np.copysign(np.hypot(half, coupling), half))
    )
    g = d[bottom, each] - shift
    sine, cosine, moved = np.ones_like(g), np.ones_like(g), np.zeros_like(g)
    for i in reversed(range(top[busy].min(), bottom.max())):
        inside = (top <= i) & (i < bottom)
        bulge, b = sine * e[i], cosine * e[i]
        r = np.hypot(bulge, g)
        turns = inside & (r > 0)
        s = np.divide(bulge, r, where=turns, out=np.zeros_like(r))
        c = np.divide(g, r, where=turns, out=np.ones_like(r))
        columns[i], columns[i + 1] = (
            c * columns[i] - s * columns[i + 1],
            s * columns[i] + c * columns[i + 1],
        )
        below = d[i + 1] - moved
        t = (d[i] - below) * s + 2 * c * b
        for array, value in (
            (e[i + 1], r),
            (d[i + 1], below + s * t),
            (moved, s * t),
            (g, c * t - b),
            (sine, s),
            (cosine, c),
        ):
            np.copyto(array, value, where=inside)
    d[top, each] -= moved
    e[top, each] = g
    e[bottom, each] = 0
