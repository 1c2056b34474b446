"""Pencils whose B is nearly singular, by Löwdin's canonical orthogonalisation.

With B = Q Λ Qᴴ, the columns of X = Q Λ^-½ that belong to the larger eigenvalues are a basis in
which B is I. The pencil restricted to it is C y = λ y, with C = Xᴴ A X and v = X y. X keeps all n
columns, the dropped ones last, so no shape depends on the rank.

Dropping a direction u is right only if it is a dependence among the basis functions, which makes
A u small too. If u is a massless freedom or a Lagrange multiplier, dropping it changes the problem.

Whatever comes from B has a batch of 1 or A's.
"""

import numpy as np

from stedc.constants import DEPENDENT_ENERGY, DEPENDENT_FORCE, MASSLESS, SOLVED
from stedc.records import Array, Basis, Projected
from stedc.scaling.finish import orient
from stedc.status import Solution


def usable_rcond(rcond: float, n: int, dtype: np.dtype) -> float:
    """An eigenvalue of B below its rounding is noise, whatever rcond says."""
    return max(rcond, max(4, n**0.5) * float(np.finfo(dtype).eps))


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
    kept = wide > usable_rcond(rcond, n, w.dtype) * wide[:, -1:]
    rank = np.where(info == SOLVED, kept.sum(axis=1), 0).astype(np.int32)
    # Rounding mixes the weakest direction that is kept into the dropped ones.
    weakest = np.where(kept, wide, np.inf).min(axis=1, keepdims=True)
    least_share = usable_rcond(0, n, w.dtype) ** 2 * np.maximum(wide[:, -1:] / weakest, 1)
    divisors = np.where(kept, wide, np.fmax(abs(wide / wide[:, -1:]), least_share))
    source = (np.arange(n) - rank[:, None]) % n
    x = np.take_along_axis(q / np.sqrt(divisors).astype(w.dtype)[:, None], source[:, None], axis=2)
    return Basis(x, rank, info)


@np.errstate(all="ignore")
def project(a: Array, x: Array, rank: Array, rcond: float) -> Projected:
    """For a (batch, n, n), which may be overwritten.

    The dropped directions get an eigenvalue above all others, so they sort last. Their couplings
    are exact zeros, which every stage keeps, so that value costs the others no accuracy.
    """
    i, forces = np.arange(a.shape[1]), x.mT.conj() @ a
    kept = i < rank[:, None]
    allowed = _is_dependent(a, x, forces, usable_rcond(rcond, len(i), a.dtype)) | kept
    c = np.where(kept[:, None] & kept[:, :, None], forces @ x, 0)
    c += c.mT.conj()
    c *= 0.5
    bound = (abs(c.real) + abs(c.imag)).sum(axis=2).max(axis=1, keepdims=True)
    c[:, i, i] = np.where(kept, c[:, i, i], np.where(bound > 0, 2 * bound, 1))
    return Projected(c, np.where(allowed.all(axis=1), SOLVED, MASSLESS).astype(np.int32))


def _is_dependent(a: Array, x: Array, forces: Array, rcond: float) -> Array:
    """For each column of X, given the rows Xᴴ A.

    A may be as large there as the column's own share of B explains, or as `rcond` times the rows
    of A that the column touches. So a rotation without mass shows beside far stiffer translations.
    """
    row_sums = (abs(a.real) + abs(a.imag)).sum(axis=2, dtype=float)
    squares = abs(x.mT).astype(float) ** 2
    norm, local = row_sums.max(axis=1, keepdims=True), np.vecdot(squares, row_sums[:, None])
    energy = abs((forces * x.mT).sum(axis=2).real)
    force = (abs(forces).astype(float) ** 2).sum(axis=2)
    return ~(
        (energy > DEPENDENT_ENERGY * (norm + rcond * local))
        | (force > DEPENDENT_FORCE * norm**2 + rcond * local**2 / squares.sum(axis=2))
    )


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
