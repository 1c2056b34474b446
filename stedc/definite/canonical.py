"""Pencils whose B is nearly singular, by Löwdin's canonical orthogonalisation.

With B = Q Λ Qᴴ, the columns of X = Q Λ^-½ that belong to the larger eigenvalues are a basis in
which B is I. The pencil restricted to it is C y = λ y, with C = Xᴴ A X and v = X y. X keeps all n
columns, the dropped ones as zeros, so no shape depends on the rank.

Whatever comes from B has a batch of 1 or A's.
"""

import numpy as np

from stedc.constants import SOLVED
from stedc.records import Array, Basis
from stedc.scaling.finish import orient
from stedc.status import Solution


def negative_slack(rcond: float, w: Array) -> float:
    """How far below zero an eigenvalue of B may lie, beside the largest, and still be dropped."""
    return max(rcond, 10 * w.shape[1] ** 0.5 * float(np.finfo(w.dtype).eps))


@np.errstate(all="ignore")
def truncate(spectrum: Solution, rcond: float) -> Basis:
    """The basis of B's eigenvalues above rcond times the largest.

    The smallest that is kept comes first. C then falls from the corner where its reduction starts.
    """
    w, q, info = spectrum
    assert q is not None
    n, wide = w.shape[1], w.astype(np.float64)
    indefinite = wide[:, 0] < -negative_slack(rcond, w) * wide[:, -1]
    info = np.where(indefinite, n, info).astype(np.int32)
    kept = (wide > rcond * wide[:, -1:]) & (w >= np.finfo(w.dtype).tiny)
    rank = np.where(info == SOLVED, kept.sum(axis=1), 0).astype(np.int32)
    source = np.arange(n) + (n - rank[:, None])
    x = np.take_along_axis(q / np.sqrt(w)[:, None], source[:, None] % n, axis=2)
    return Basis(np.where(source[:, None] < n, x, 0), rank, info)


@np.errstate(all="ignore")
def project(a: Array, x: Array, rank: Array) -> Array:
    """C for a (batch, n, n), which may be overwritten.

    The dropped directions get an eigenvalue above all others, so they sort last. Their couplings
    are exact zeros, which every stage keeps, so that value costs the others no accuracy.
    """
    c = x.mT.conj() @ a @ x
    c += c.mT.conj()
    c *= 0.5
    bound = (abs(c.real) + abs(c.imag)).sum(axis=2).max(axis=1, keepdims=True)
    i = np.arange(c.shape[1])
    c[:, i, i] = np.where(i < rank[:, None], c[:, i, i], np.where(bound > 0, 2 * bound, 1))
    return c


@np.errstate(all="ignore")
def expand(y: Array, x: Array) -> Array:
    """The pencil's eigenvectors from C's, y (batch, n, k)."""
    return orient(x @ y)


def fill_dropped(solution: Solution, rank: Array, first: int, value: float) -> Solution:
    """Give the dropped pairs that eigenvalue and a zero vector, in place. NaN stays."""
    w, v, info = solution
    dropped = (first + np.arange(w.shape[1]) >= rank[:, None]) & (info == SOLVED)[:, None]
    w[dropped] = value
    if v is not None:
        np.copyto(v, 0, where=dropped[:, None])
    return solution
