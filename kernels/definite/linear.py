"""Linear systems: a warp to a small one, and the blocked factorisation for larger ones."""

import numpy as np

from stedc.constants import NOT_FINITE, OVERFLOWED
from stedc.gpu.operations import Kernel, ceil_div
from stedc.kernels.common.views import strided, triangle
from stedc.kernels.definite.cholesky import THREADS, WARPS, cholesky, solve_triangular
from stedc.kernels.definite.equilibrate import row_exponents, scale_both_sides, signed
from stedc.kernels.definite.launches import BLOCK
from stedc.kernels.launch import queue
from stedc.kernels.scaling.status import StatusRule, set_status
from stedc.kernels.tuning.tuning import Tuning
from stedc.records import Array
from stedc.status import LinearSolution

FILE = "definite/linear.cu"


def solve_definite(
    a: Array, b: Array, lower: bool, shift: float, *, tuning: Tuning
) -> LinearSolution:
    (batch, n, columns), shift = b.shape, float(shift)
    if n <= BLOCK:
        kernel, out = Kernel(FILE, "solve_definite_in_warp", (a.dtype,)), _new_solution(b)
        queue.launch(kernel, batch, 32, triangle(a, lower), shift, strided(b), n, columns, *out)
        return out
    a = a if a.strides[0] else a[:1]
    rows = row_exponents(a, lower, shift)
    scaled = scale_both_sides(a, lower, signed(rows), tuning, shift=shift)
    u, minor = cholesky(scaled.a, tuning=tuning)
    out, not_finite, overflowed = _substitute(u, rows, b, tuning)
    return set_status(out, StatusRule(scaled.info), not_finite, StatusRule(minor), overflowed)


def solve_factored(u: Array, rows: Array, b: Array, *, tuning: Tuning) -> LinearSolution:
    return set_status(*_substitute(u, rows, b, tuning))


def _substitute(
    u: Array, rows: Array, b: Array, tuning: Tuning
) -> tuple[LinearSolution, StatusRule, StatusRule]:
    (batch, n, columns), out = b.shape, _new_solution(b)
    lifts, flags = queue.empty((batch, columns), np.int32), queue.zeros((2, batch), np.int32)
    kernel, count = Kernel(FILE, "scale_right_sides", (b.dtype,)), batch * columns
    # Neighbouring columns share their sectors of memory, so a block takes several if there are.
    each = THREADS if columns < WARPS and n > THREADS else 32
    arguments = strided(b), signed(rows), count, n, columns, each, out.x, lifts, flags[0]
    queue.launch(kernel, ceil_div(count * each, THREADS), THREADS, *arguments)
    for adjoint in True, False:
        solve_triangular(u, out.x, adjoint, tuning)
    kernel, count = Kernel(FILE, "scale_solutions", (b.dtype,)), batch * n * columns
    given = out.x, signed(rows), lifts, count, n, columns, flags[1]
    queue.launch(kernel, ceil_div(count, THREADS), THREADS, *given)
    return out, StatusRule(flags[0], code=NOT_FINITE), StatusRule(flags[1], code=OVERFLOWED)


def _new_solution(b: Array) -> LinearSolution:
    return LinearSolution(queue.empty(b.shape, b.dtype), queue.empty(len(b), np.int32))
