"""B = Uᴴ U and solves with U: as many rows as pay in one launch of tiles, and GEMMs between."""

import numpy as np

from stedc.gpu.operations import Kernel, ceil_div
from stedc.kernels.common.views import strided
from stedc.kernels.launch import queue
from stedc.kernels.shapes import Definite
from stedc.kernels.tuning.routes import dataflow_group, dataflow_rows
from stedc.kernels.tuning.tuning import Tuning
from stedc.records import Array, Cholesky

FILE = "definite/cholesky.cu"
BLOCK = Definite.BLOCK
THREADS, WARPS = 128, 4


def cholesky(b: Array, *, tuning: Tuning) -> Cholesky:
    """In place. Each panel first takes the update from all rows above it (LAPACK: potrf)."""
    batch, n, _ = b.shape
    info, height = queue.empty(batch, np.int32), dataflow_rows(batch, n, b.itemsize, tuning)
    for start in range(0, n, height):
        rows, right = slice(start, start + height), slice(start, n)
        panel = b[:, rows, right]
        if start:
            queue.gemm(b[:, :start, rows], b[:, :start, right], panel, "CN", -1, 1)
        kernel = Kernel(FILE, "factor_tiles", (b.dtype,))
        tiles, counters = tiles_of(panel, n - start > BLOCK, tuning)
        queue.launch(kernel, tiles, 32, row_major(panel), *panel.shape[1:], start, counters, info)
    kernel = Kernel(FILE, "complete_factor", (b.dtype,))
    queue.launch(kernel, ceil_div(batch * n, WARPS), THREADS, b, batch * n, n, info)
    return Cholesky(b, info)


def solve_triangular(u: Array, x: Array, adjoint: bool, tuning: Tuning) -> Array:
    """x = U⁻¹ x or U⁻ᴴ x, in place, by halves. A single u serves a whole batch."""
    batch, n, columns = x.shape
    if columns <= tuning.lone_columns:
        kernel, (warps, counters) = (
            Kernel(FILE, "solve_columns", (x.dtype, adjoint)),
            tiles_of(x, n > BLOCK, tuning, 1),
        )
        queue.launch(kernel, warps, 32, row_major(u), n, row_major(x), counters)
        return x
    if n <= (height := dataflow_rows(batch, columns, x.itemsize, tuning)):
        kernel, (tiles, counters) = (
            Kernel(FILE, "solve_tiles", (x.dtype, adjoint)),
            tiles_of(x, n > BLOCK, tuning),
        )
        queue.launch(kernel, tiles, 32, row_major(u), n, row_major(x), columns, counters)
        return x
    top, bottom = halves(n, height)
    first, second = (top, bottom) if adjoint else (bottom, top)
    solve_triangular(u[:, first, first], x[:, first], adjoint, tuning)
    queue.gemm(u[:, top, bottom], x[:, first], x[:, second], "CN" if adjoint else "NN", -1, 1)
    solve_triangular(u[:, second, second], x[:, second], adjoint, tuning)
    return x


def halves(n: int, unit: int) -> tuple[slice, slice]:
    middle = unit * ceil_div(n, 2 * unit)
    return slice(0, middle), slice(middle, n)


def tiles_of(
    x: Array, waits: bool, tuning: Tuning, width: int = BLOCK, kinds: int = 1
) -> tuple[int, tuple]:
    """How many there are, with that many `kinds` in each place, and the struct Counters."""
    batch, rows, columns = len(x), ceil_div(x.shape[1], BLOCK), kinds * ceil_div(x.shape[2], width)
    counters = (
        queue.zeros((1 + batch * columns, Definite.COUNTER_STRIDE), np.uint32) if waits else None
    )
    group = dataflow_group(batch, rows, columns, tuning)
    return batch * rows * columns, (counters, batch, rows, columns, group)


def row_major(x: Array) -> tuple:
    """The struct RowMajor."""
    _, matrix_stride, row_stride, _ = strided(x)
    return x, matrix_stride * (len(x) > 1), row_stride
