"""Solve all leaves at once by QL, and sort their eigenpairs (LAPACK: steqr)."""

import numpy as np

from stedc.constants import precision
from stedc.records import Array, Spectrum, Torn
from stedc.tree import ql


def solve_leaves(torn: Torn, vectors: bool) -> tuple[Spectrum, Array | None]:
    """Each leaf's ascending spectrum and, if asked, its eigenvectors (leaves, leaf, leaf)."""
    (leaves, leaf), top = torn.d.shape, precision(torn.d.dtype).top_exponent
    d, e = (np.ldexp(x.T, top, order="C") for x in (torn.d, torn.e))
    rows = np.eye(leaf, dtype=d.dtype)[:, slice(None) if vectors else [0, -1]]
    w, v, converged = ql.diagonalize(d, e, np.repeat(rows[:, :, None], leaves, axis=2))
    ends = np.ascontiguousarray(v[:, [0, -1]])
    return Spectrum(np.ldexp(w, -top), ends, converged), v if vectors else None
