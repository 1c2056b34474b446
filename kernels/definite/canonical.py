"""Canonical orthogonalisation: GEMMs, and passes in which a warp takes a row."""

import numpy as np

from stedc.arrays import real_dtype
from stedc.definite.canonical import negative_slack, usable_rcond
from stedc.kernels.common.warps import in_warps
from stedc.kernels.definite.equilibrate import scale_rows
from stedc.kernels.definite.pencil import make_hermitian
from stedc.kernels.launch import queue
from stedc.kernels.scaling.status import per_matrix
from stedc.records import Array, Basis, Projected
from stedc.status import Solution

FILE = "definite/canonical.cu"


def truncate(spectrum: Solution, rcond: float) -> Basis:
    w, q, info = spectrum
    assert q is not None
    batch, n = w.shape
    out = Basis(queue.empty(q.shape, q.dtype), *(queue.empty(batch, np.int32) for _ in range(2)))
    limits = usable_rcond(rcond, n, w.dtype), negative_slack(rcond, w)
    in_warps(FILE, "find_rank", w.dtype, batch, w, info, n, *limits, out.rank, out.info)
    rounding = usable_rcond(0, n, w.dtype)
    in_warps(FILE, "form_basis", q.dtype, batch * n, w, q, out.rank, n, rounding, out.x)
    return out


def project(a: Array, x: Array, rank: Array, rcond: float) -> Projected:
    (batch, n, _), ranks, info = a.shape, per_matrix(rank), queue.zeros(len(a), np.int32)
    forces, sums = queue.empty(a.shape, a.dtype), queue.empty((batch, n), real_dtype(a.dtype))
    in_warps(FILE, "sum_rows", a.dtype, batch * n, a, per_matrix(None), n, sums)
    queue.gemm(x, a, forces, "CN")
    basis, usable = (x, n * n * (len(x) > 1)), usable_rcond(rcond, n, a.dtype)
    in_warps(
        FILE, "check_dropped", a.dtype, batch * n, *basis, forces, sums, ranks, n, usable, info
    )
    queue.gemm(forces, x, a)
    in_warps(FILE, "sum_rows", a.dtype, batch * n, make_hermitian(a), ranks, n, sums)
    in_warps(FILE, "pad_diagonal", a.dtype, batch, sums, ranks, n, a)
    return Projected(a, info)


def expand(y: Array, x: Array) -> Array:
    v = queue.empty(y.shape, y.dtype)
    queue.gemm(x, y, v)
    return scale_rows(v, queue.zeros((1, y.shape[1]), np.int32), 1)


def fill_dropped(solution: Solution, rank: Array, first: int, value: float) -> Solution:
    w, v, info = solution
    for x, filler in (w, value), (v, 0.0):
        if x is not None:
            rows, k = 1 if x is w else x.shape[1], w.shape[1]
            arguments = x, info, per_matrix(rank), first, rows, k, filler
            in_warps(FILE, "fill_columns", x.dtype, len(x) * rows, *arguments)
    return solution
