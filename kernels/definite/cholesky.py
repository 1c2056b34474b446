"""B = Uᴴ U and solves with U, in blocks: cholesky.cu on the diagonal, and GEMMs elsewhere."""

import numpy as np

from stedc.gpu.operations import Kernel, ceil_div
from stedc.kernels.common.views import strided
from stedc.kernels.launch import queue
from stedc.kernels.shapes import Definite
from stedc.kernels.tuning.tuning import Tuning
from stedc.records import Array, Cholesky

FILE = "definite/cholesky.cu"
BLOCK = Definite.BLOCK
THREADS, WARPS = 128, 4


def cholesky(b: Array, *, tuning: Tuning) -> Cholesky:
    """In place, a block of rows at a time (LAPACK: potrf).

    A panel of several blocks takes the update from all rows above it at once. That leaves each
    block a short product, where a long one with so few rows would not fill the card.
    """
    batch, n, _ = b.shape
    info = queue.empty(batch, np.int32)
    for start in range(0, n, BLOCK):
        rows, panel = slice(start, min(start + BLOCK, n)), start - start % tuning.cholesky_panel
        if start > panel:
            _subtract_rows(b, slice(panel, start), rows)
        elif start:
            _subtract_rows(b, slice(start), slice(start, start + tuning.cholesky_panel))
        block, kernel = b[:, rows, rows], Kernel(FILE, "factor_block", (b.dtype,))
        queue.launch(kernel, batch, 32, row_major(block), block.shape[1], start, info)
        if rows.stop < n:
            solve_triangular(block, b[:, rows, rows.stop :], True, tuning)
    kernel = Kernel(FILE, "complete_factor", (b.dtype,))
    queue.launch(kernel, ceil_div(batch * n, WARPS), THREADS, b, batch * n, n, info)
    return Cholesky(b, info)


def _subtract_rows(b: Array, done: slice, rows: slice) -> None:
    right = slice(rows.start, None)
    queue.gemm(b[:, done, rows], b[:, done, right], b[:, rows, right], "CN", -1, 1)


def solve_triangular(u: Array, x: Array, adjoint: bool, tuning: Tuning) -> Array:
    """x = U⁻¹ x or U⁻ᴴ x, in place, by halves. A single u serves a whole batch."""
    n, most = x.shape[1], tuning.substitution_rows[x.itemsize]
    if n <= most:
        substitute(u, x, adjoint)
        return x
    half = most * ceil_div(n, 2 * most)
    top, bottom = slice(0, half), slice(half, n)
    first, second = (top, bottom) if adjoint else (bottom, top)
    solve_triangular(u[:, first, first], x[:, first], adjoint, tuning)
    queue.gemm(u[:, top, bottom], x[:, first], x[:, second], "CN" if adjoint else "NN", -1, 1)
    solve_triangular(u[:, second, second], x[:, second], adjoint, tuning)
    return x


def substitute(u: Array, x: Array, adjoint: bool, skipped: slice = slice(0, 0)) -> None:
    """As `solve_triangular`, in one launch, for all columns of x but the `skipped` ones."""
    (batch, n, width), gap = x.shape, skipped.stop - skipped.start
    kernel, warps = Kernel(FILE, "substitute", (x.dtype, adjoint)), ceil_div(n, BLOCK)
    blocks, shared = batch * ceil_div(width - gap, 32), warps * BLOCK * (BLOCK + 1) * x.itemsize
    arguments = row_major(u), n, row_major(x), width - gap, skipped.start, gap
    queue.launch(kernel, blocks, 32 * warps, *arguments, shared=shared)


def row_major(x: Array) -> tuple:
    """The struct RowMajor."""
    _, matrix_stride, row_stride, _ = strided(x)
    return x, matrix_stride * (len(x) > 1), row_stride
