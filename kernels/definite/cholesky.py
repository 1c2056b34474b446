"""B = Uᴴ U and solves with U, in blocks: cholesky.cu on the diagonal, and GEMMs elsewhere."""

import numpy as np

from stedc.kernels.common.views import strided
from stedc.kernels.launch import queue
from stedc.kernels.launch.operations import Kernel, ceil_div
from stedc.kernels.launch.source import constants
from stedc.records import Array, Cholesky

FILE = "definite/cholesky.cu"
BLOCK = constants(FILE).BLOCK
THREADS, WARPS = 128, 4


def cholesky(b: Array) -> Cholesky:
    """In place, a block of rows at a time (LAPACK: potrf)."""
    batch, n, _ = b.shape
    info = queue.empty(batch, np.int32)
    for start in range(0, n, BLOCK):
        rows = slice(start, min(start + BLOCK, n))
        if start:
            queue.gemm(b[:, :start, rows], b[:, :start, start:], b[:, rows, start:], "CN", -1, 1)
        block, kernel = b[:, rows, rows], Kernel(FILE, "factor_block", (b.dtype,))
        queue.launch(kernel, batch, 32, _rows(block), block.shape[1], start, info)
        if rows.stop < n:
            solve_triangular(block, b[:, rows, rows.stop :], adjoint=True)
    kernel = Kernel(FILE, "complete_factor", (b.dtype,))
    queue.launch(kernel, ceil_div(batch * n, WARPS), THREADS, b, batch * n, n, info)
    return Cholesky(b, info)


def solve_triangular(u: Array, x: Array, adjoint: bool) -> Array:
    """x = U⁻¹ x or U⁻ᴴ x, in place, by halves. A single u serves a whole batch."""
    batch, n, columns = x.shape
    if n <= BLOCK:
        threads = min(THREADS, 32 * ceil_div(columns, 32))
        kernel, blocks = Kernel(FILE, "substitute", (x.dtype, adjoint)), ceil_div(columns, threads)
        queue.launch(kernel, batch * blocks, threads, _rows(u), n, _rows(x), columns)
        return x
    half = BLOCK * ceil_div(n, 2 * BLOCK)
    top, bottom = slice(0, half), slice(half, n)
    first, second = (top, bottom) if adjoint else (bottom, top)
    solve_triangular(u[:, first, first], x[:, first], adjoint)
    queue.gemm(u[:, top, bottom], x[:, first], x[:, second], "CN" if adjoint else "NN", -1, 1)
    solve_triangular(u[:, second, second], x[:, second], adjoint)
    return x


def _rows(x: Array) -> tuple:
    _, matrix_stride, row_stride, _ = strided(x)
    return x, matrix_stride * (len(x) > 1), row_stride
