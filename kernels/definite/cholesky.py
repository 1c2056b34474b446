"""B = Uᴴ U and solves with U: as many rows as pay in one launch of tiles, and GEMMs between."""

import numpy as np

from stedc.gpu.operations import Kernel, ceil_div
from stedc.kernels.definite.launches import (
    BLOCK,
    SIDE,
    SMALL,
    in_lanes,
    in_tiles,
    row_major,
    tickets,
)
from stedc.kernels.launch import queue
from stedc.kernels.tuning.routes import dataflow_rows, factored_rows
from stedc.kernels.tuning.tuning import Tuning
from stedc.records import Array, Cholesky

FILE = "definite/cholesky.cu"
THREADS, WARPS = 128, 4


def cholesky(b: Array, *, tuning: Tuning) -> Cholesky:
    """In place (LAPACK: potrf)."""
    return _factor(b, None, tuning)


def factor_and_divide(b: Array, x: Array, tuning: Tuning) -> Cholesky:
    """`cholesky`, and x = U⁻ᴴ x in place. One launch does both for a single large system."""
    batch, n, columns = x.shape
    if BLOCK < n <= factored_rows(batch, n, b.itemsize, tuning) and batch == 1 and columns <= SIDE:
        return _factor(b, x, tuning)
    factor = cholesky(b, tuning=tuning)
    solve_triangular(factor.u, x, True, tuning)
    return factor


def _factor(b: Array, x: Array | None, tuning: Tuning) -> Cholesky:
    batch, n, _ = b.shape
    info = queue.empty(batch, np.int32)
    if n <= BLOCK:
        in_lanes("factor_small", b, row_major(b), batch, n, info)
    else:
        _factor_panels(b, x, info, tuning)
    kernel = Kernel(FILE, "complete_factor", (b.dtype,))
    queue.launch(kernel, ceil_div(batch * n, WARPS), THREADS, b, batch * n, n, info)
    return Cholesky(b, info)


def _factor_panels(b: Array, x: Array | None, info: Array, tuning: Tuning) -> None:
    """Each panel first takes the update from all rows above it. With x, there is only one."""
    (batch, n, _), has_sides = b.shape, x is not None
    height = factored_rows(batch, n, b.itemsize, tuning)
    sides = ((None, 0, 0), 0) if x is None else (row_major(x), x.shape[2])
    for start in range(0, n, height):
        rows, right = slice(start, start + height), slice(start, n)
        panel = b[:, rows, right]
        if start:
            queue.gemm(b[:, :start, rows], b[:, :start, right], panel, "CN", -1, 1)
        arguments = row_major(panel), *panel.shape[1:], start, info, *sides
        tiles = tickets(panel, n - start > SIDE or has_sides, tuning, more_columns=has_sides)
        in_tiles(Kernel(FILE, "factor_tiles", (b.dtype,)), tiles, *arguments)


def solve_triangular(u: Array, x: Array, adjoint: bool, tuning: Tuning) -> Array:
    """x = U⁻¹ x or U⁻ᴴ x, in place, by halves. A single u serves a whole batch."""
    batch, n, columns = x.shape
    arguments, parameters = (row_major(u), n, row_major(x)), (x.dtype, adjoint)
    if columns <= tuning.lone_columns:
        warps, counters = tickets(x, n > BLOCK, tuning, (BLOCK, 1))
        queue.launch(Kernel(FILE, "solve_columns", parameters), warps, 32, *arguments, counters)
    elif n <= BLOCK:
        warps = batch * ceil_div(columns, 32)
        queue.launch(Kernel(SMALL, "solve_small", parameters), warps, 32, *arguments, columns)
    elif n <= (height := dataflow_rows(batch, columns, x.itemsize, tuning)):
        tiles = tickets(x, n > SIDE, tuning)
        in_tiles(Kernel(FILE, "solve_tiles", parameters), tiles, *arguments, columns)
    else:
        top, bottom = halves(n, height)
        first, second = (top, bottom) if adjoint else (bottom, top)
        solve_triangular(u[:, first, first], x[:, first], adjoint, tuning)
        queue.gemm(u[:, top, bottom], x[:, first], x[:, second], "CN" if adjoint else "NN", -1, 1)
        solve_triangular(u[:, second, second], x[:, second], adjoint, tuning)
    return x


def halves(n: int, unit: int) -> tuple[slice, slice]:
    middle = unit * ceil_div(n, 2 * unit)
    return slice(0, middle), slice(middle, n)
