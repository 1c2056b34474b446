"""Canonical orthogonalisation: GEMMs, and passes in which a warp takes a row."""

import numpy as np

from stedc.arrays import real_dtype
from stedc.definite.canonical import negative_slack
from stedc.kernels.definite.equilibrate import scale_rows
from stedc.kernels.definite.pencil import exchange_tiles
from stedc.kernels.launch import queue
from stedc.kernels.launch.operations import Kernel, ceil_div
from stedc.kernels.launch.source import constants
from stedc.kernels.scaling.status import per_matrix
from stedc.records import Array, Basis
from stedc.status import Solution

FILE = "definite/canonical.cu"
CUDA = constants(FILE)


def truncate(spectrum: Solution, rcond: float) -> Basis:
    w, q, info = spectrum
    assert q is not None
    batch, n = w.shape
    out = Basis(queue.empty(q.shape, q.dtype), *(queue.empty(batch, np.int32) for _ in range(2)))
    limits = rcond, negative_slack(rcond, w), float(np.finfo(w.dtype).tiny)
    _in_warps("find_rank", w.dtype, batch, w, info, n, *limits, out.rank, out.info)
    _in_warps("form_basis", q.dtype, batch * n, w, q, out.rank, n, out.x)
    return out


def project(a: Array, x: Array, rank: Array) -> Array:
    batch, n, _ = a.shape
    half, sums = queue.empty(a.shape, a.dtype), queue.empty((batch, n), real_dtype(a.dtype))
    queue.gemm(x, a, half, "CN")
    queue.gemm(half, x, a)
    _in_warps("sum_rows", a.dtype, batch * n, exchange_tiles(a, average=True), n, sums)
    _in_warps("pad_diagonal", a.dtype, batch, sums, per_matrix(rank), n, a)
    return a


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
            _in_warps("fill_columns", x.dtype, len(x) * rows, *arguments)
    return solution


def _in_warps(name: str, dtype: np.dtype, count: int, *arguments: object) -> None:
    kernel = Kernel(FILE, name, (dtype,))
    queue.launch(kernel, ceil_div(count, CUDA.WARPS), 32 * CUDA.WARPS, count, *arguments)
