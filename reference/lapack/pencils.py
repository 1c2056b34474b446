"""LAPACK's counterparts of the stages of pencils and definite systems, on host arrays.

`cholesky` and `standardize` fit the fields of `Stages`.
"""

import numpy as np
from scipy.linalg import get_lapack_funcs

from stedc.records import Array, Cholesky, Solved
from stedc.status import LinearSolution


def cholesky(b: Array) -> Cholesky:
    """potrf on b (batch, n, n). A failed matrix's u is the identity."""
    u, info = np.empty(b.shape, b.dtype), np.empty(len(b), np.int32)
    potrf = get_lapack_funcs("potrf", dtype=b.dtype)
    for i, one in enumerate(b):
        u[i], info[i] = potrf(one, lower=False, clean=True)
    u[info != 0] = np.eye(b.shape[1])
    return Cholesky(u, info)


def standardize(a: Array, u: Array, type: int) -> Array:
    """sygst or hegst on a (batch, n, n) and u (batch or 1, n, n); the lower triangle counts."""
    sygst = get_lapack_funcs("hegst" if a.dtype.kind == "c" else "sygst", dtype=a.dtype)
    factors = np.broadcast_to(u, a.shape).mT.conj()
    pairs = zip(a, factors, strict=True)
    return np.array([sygst(one, factor, itype=type, lower=True)[0] for one, factor in pairs])


def solve_pencil(a: Array, b: Array, type: int) -> Solved:
    """sygvd or hegvd on the lower triangles of a and b (batch, n, n)."""
    w, v = np.empty(a.shape[:2], a.real.dtype), np.empty(a.shape, a.dtype)
    sygvd = get_lapack_funcs("hegvd" if a.dtype.kind == "c" else "sygvd", dtype=a.dtype)
    info = np.empty(len(a), np.int32)
    for i in range(len(a)):
        w[i], v[i], info[i] = sygvd(a[i], b[i], itype=type, uplo="L")
    w[info != 0] = np.nan
    return Solved(w, v, (info == 0).astype(np.int32))


def solve_definite(a: Array, b: Array) -> LinearSolution:
    """posv on the lower triangles of a (batch, n, n), and b (batch, n, k)."""
    x, info = np.empty(b.shape, b.dtype), np.empty(len(b), np.int32)
    posv = get_lapack_funcs("posv", dtype=a.dtype)
    for i in range(len(a)):
        _, x[i], info[i] = posv(a[i], b[i], lower=True)
    x[info != 0] = np.nan
    return LinearSolution(x, info)
