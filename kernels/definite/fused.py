"""A pencil of type 1, with fewer launches and passes than its stages take one by one."""

import numpy as np

from stedc.constants import NO_CONVERGENCE, OVERFLOWED
from stedc.gpu.operations import Kernel, ceil_div
from stedc.kernels.common.views import contiguous, triangle
from stedc.kernels.definite import pencil
from stedc.kernels.definite.cholesky import BLOCK, row_major, solve_triangular, tiles_of
from stedc.kernels.definite.equilibrate import largest_exponents, row_exponents, scale_rows, signed
from stedc.kernels.launch import queue
from stedc.kernels.scaling.status import StatusRule, per_matrix, rescale, set_status
from stedc.kernels.tuning.routes import dataflow_rows
from stedc.kernels.tuning.tuning import Tuning
from stedc.records import Array, Cholesky, Scaled, Standard
from stedc.status import Solution

SMALL = "definite/small.cu"


def standardize(a: Array, b: Array, lower: bool, *, tuning: Tuning) -> Standard | None:
    """None where GEMMs pay, or where one B serves the batch and is better factored once."""
    (batch, n, _), is_shared = a.shape, len(b) > 1 and not b.strides[0]
    if n > BLOCK and (n > dataflow_rows(batch, n, a.itemsize, tuning) or is_shared):
        return None
    c, u = (queue.empty(a.shape, a.dtype) for _ in range(2))
    exponent, minor = (queue.empty(batch, np.int32) for _ in range(2))
    given = triangle(a, lower), triangle(b, lower)
    if n <= BLOCK:
        rows, info = queue.empty((batch, n), np.int32), queue.empty(batch, np.int32)
        _in_warps("standardize_in_warp", a, *given, batch, n, (c, u, rows, exponent, info, minor))
    else:
        rows, info = row_exponents(b, lower), queue.zeros(batch, np.int32)
        largest, out = (
            largest_exponents(a, lower, signed(rows), tuning),
            (c, u, rows, exponent, info, minor),
        )
        tiles, counters = tiles_of(a, True, tuning, kinds=2)
        kernel = Kernel(pencil.FILE, "standardize_tiles", (a.dtype,))
        queue.launch(kernel, tiles, 32, *given, n, *largest, out, counters)
    return Standard(Scaled(c, exponent, info), Scaled(u, None, info), Cholesky(u, minor), rows)


def recover(solution: Solution, standard: Standard, *, tuning: Tuning) -> Solution:
    """The pencil's eigenpairs from those of C, whose vectors need not be oriented."""
    (w, v, info), (c, b, factor, rows) = solution, standard
    batch, n, _ = c.a.shape
    solution = Solution(w, v := v if v is None else contiguous(v, v.dtype), info)
    earlier = c.info, b.info, factor.info
    if n <= BLOCK:
        arguments = row_major(factor.u), signed(rows), c.exponent, tuple(map(per_matrix, earlier))
        _in_warps("recover_in_warp", c.a, *arguments, batch, n, w.shape[1], solution)
        return solution
    overflowed = rescale(w.reshape(batch, 1, -1), (c.exponent, 2))
    if v is not None:
        scale_rows(solve_triangular(factor.u, v, False, tuning), rows, 1, overflowed)
    later = StatusRule(info, only=NO_CONVERGENCE), StatusRule(overflowed, code=OVERFLOWED)
    return set_status(solution, *map(StatusRule, earlier), *later)


def _in_warps(name: str, like: Array, *arguments: object) -> None:
    batch, n, _ = like.shape
    size = max(8, 1 << (n - 1).bit_length())
    queue.launch(
        Kernel(SMALL, name, (like.dtype, size)), ceil_div(batch * size, 32), 32, *arguments
    )
