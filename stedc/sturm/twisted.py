"""Eigenvectors as products of ratios, in which a tiny entry keeps its digits (LAPACK: lar1v).

Row i of (T - w I) z = 0 and the rows above it give z[i] / z[i + 1] = -e[i] / D[i], for the pivots D
from the top. That is stable as long as z grows, so each end of z comes from its own pivots.
"""

import numpy as np

from stedc.records import Array
from stedc.sturm.bisect import pivots


@np.errstate(all="ignore")
def twisted_vectors(d: Array, e: Array, w: Array) -> Array:
    """A row (batch, k, n) for each eigenvalue w (batch, k), with an entry of 1 where it peaks.

    Each has a small residual. Two are orthogonal only to eps over the gap of their eigenvalues.
    """
    down, up = _pivots(d, e, w), _pivots(*_reversed(d, e), w)
    twist = abs(down + up[..., ::-1] - (d[:, None] - w[..., None])).argmin(axis=2)
    lower = _products(_reversed(d, e)[1], up, d.shape[1] - 1 - twist)
    return _products(e, down, twist) * lower[..., ::-1]


@np.errstate(all="ignore")
def mend_tails(d: Array, e: Array, w: Array, v: Array) -> Array:
    """Give the tiny entries at both ends of the eigenvectors v (batch, n, k) their digits.

    The tree leaves rounding errors there. Entries are replaced, in place and from the end on, until
    the vector has moved by √n eps. So it stays orthogonal, also where the eigenvalues are close.
    """
    n = d.shape[1]
    for z, (own_d, own_e) in (v.mT, (d, e)), (v.mT[..., ::-1], _reversed(d, e)):
        anchor = (4 * n * z * z >= 1).argmax(axis=2)
        found = _products(own_e, _pivots(own_d, own_e, w.astype(np.float64)), anchor)
        found *= np.take_along_axis(z, anchor[..., None], axis=2)
        small = np.cumsum((found - z) ** 2, axis=2) <= n * float(np.finfo(v.dtype).eps) ** 2
        np.copyto(z, found, where=small & (np.arange(n) < anchor[..., None]))
    return v


def _pivots(d: Array, e: Array, w: Array) -> Array:
    return np.stack(list(pivots(d, e, w)), axis=2)


def _reversed(d: Array, e: Array) -> tuple[Array, Array]:
    return d[:, ::-1], np.roll(e[:, ::-1], -1, axis=1)


def _products(e: Array, from_top: Array, anchor: Array) -> Array:
    """z (batch, k, n) above the row `anchor` (batch, k), and 1 from there on."""
    ratios = np.where(np.arange(e.shape[1]) < anchor[..., None], -e[:, None] / from_top, 1)
    return np.cumprod(ratios[..., ::-1], axis=2)[..., ::-1]
