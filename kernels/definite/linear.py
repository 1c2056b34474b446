"""Linear systems: a warp to a small one, and the blocked factorisation for larger ones."""

import numpy as np

from stedc.constants import NOT_FINITE, OVERFLOW
from stedc.kernels.common.views import strided, triangle
from stedc.kernels.definite.cholesky import BLOCK, THREADS, WARPS, cholesky, solve_triangular
from stedc.kernels.definite.equilibrate import row_exponents, scale_both_sides, signed
from stedc.kernels.launch import queue
from stedc.kernels.launch.operations import Kernel, ceil_div
from stedc.kernels.scaling.status import StatusRule, set_status
from stedc.kernels.tuning.tuning import Tuning
from stedc.records import Array
from stedc.status import LinearSolution

FILE = "definite/linear.cu"


def solve_definite(
    a: Array, b: Array, lower: bool, shift: float, *, tuning: Tuning
) -> LinearSolution:
    batch, n, columns = b.shape
    x, info = out = LinearSolution(queue.empty(b.shape, b.dtype), queue.empty(batch, np.int32))
    source, shift = triangle(a, lower), float(shift)
    if n <= BLOCK:
        kernel = Kernel(FILE, "solve_definite_in_warp", (a.dtype,))
        queue.launch(kernel, batch, 32, source, shift, strided(b), n, columns, x, info)
        return out

    if a.strides[0] == 0:
        a = a[:1]
    rows = signed(row_exponents(a, lower, shift))
    scaled = scale_both_sides(a, lower, rows, tuning, shift=shift)
    u, minor = cholesky(scaled.a, tuning=tuning)

    lifts, flags = queue.empty((batch, columns), np.int32), queue.zeros((2, batch), np.int32)
    kernel, count = Kernel(FILE, "scale_right_sides", (a.dtype,)), batch * columns
    arguments = strided(b), rows, count, n, columns, x, lifts, flags[0]
    queue.launch(kernel, ceil_div(count, WARPS), THREADS, *arguments)
    for adjoint in True, False:
        solve_triangular(u, x, adjoint, tuning)
    kernel, count = Kernel(FILE, "scale_solutions", (a.dtype,)), batch * n * columns
    queue.launch(
        kernel, ceil_div(count, THREADS), THREADS, x, rows, lifts, count, n, columns, flags[1]
    )
    return set_status(
        out,
        StatusRule(scaled.info),
        StatusRule(flags[0], code=NOT_FINITE),
        StatusRule(minor),
        StatusRule(flags[1], code=OVERFLOW),
    )
