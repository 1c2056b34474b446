"""Linear systems: a warp to a small one, and the blocked factorisation for larger ones."""

from typing import NamedTuple

import numpy as np

from stedc.constants import NOT_FINITE, OVERFLOWED
from stedc.gpu.operations import Kernel, ceil_div
from stedc.kernels.common.views import strided, triangle
from stedc.kernels.definite.cholesky import THREADS, WARPS, factor_and_divide, solve_triangular
from stedc.kernels.definite.equilibrate import row_exponents, scale_both_sides, signed
from stedc.kernels.definite.launches import BLOCK
from stedc.kernels.launch import queue
from stedc.kernels.scaling.status import StatusRule, set_status
from stedc.kernels.tuning.tuning import Tuning
from stedc.records import Array
from stedc.status import LinearSolution

FILE = "definite/linear.cu"


class _Sides(NamedTuple):
    """The scaled right-hand sides, which become the solutions in place."""

    out: LinearSolution
    lifts: Array  # (batch, columns): the exponent of each column's scaling
    not_finite: StatusRule
    overflowed: Array  # (batch,), zeros at first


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
    sides = _scaled_sides(rows, b)
    u, minor = factor_and_divide(scaled.a, sides.out.x, tuning)
    overflowed = _finish(u, rows, sides, tuning)
    rules = StatusRule(scaled.info), sides.not_finite, StatusRule(minor), overflowed
    return set_status(sides.out, *rules)


def solve_factored(u: Array, rows: Array, b: Array, *, tuning: Tuning) -> LinearSolution:
    sides = _scaled_sides(rows, b)
    solve_triangular(u, sides.out.x, True, tuning)
    return set_status(sides.out, sides.not_finite, _finish(u, rows, sides, tuning))


def _scaled_sides(rows: Array, b: Array) -> _Sides:
    (batch, n, columns), out = b.shape, _new_solution(b)
    lifts, flags = queue.empty((batch, columns), np.int32), queue.zeros((2, batch), np.int32)
    kernel, count = Kernel(FILE, "scale_right_sides", (b.dtype,)), batch * columns
    # Neighbouring columns share their sectors of memory, so a block takes several if there are.
    each = THREADS if columns < WARPS and n > THREADS else 32
    arguments = strided(b), signed(rows), count, n, columns, each, out.x, lifts, flags[0]
    queue.launch(kernel, ceil_div(count * each, THREADS), THREADS, *arguments)
    return _Sides(out, lifts, StatusRule(flags[0], code=NOT_FINITE), flags[1])


def _finish(u: Array, rows: Array, sides: _Sides, tuning: Tuning) -> StatusRule:
    """Divides by U, and undoes the scaling. The rule fails a solution that has overflowed."""
    x = solve_triangular(u, sides.out.x, False, tuning)
    (batch, n, columns), kernel = x.shape, Kernel(FILE, "scale_solutions", (x.dtype,))
    count = batch * n * columns
    given = x, signed(rows), sides.lifts, count, n, columns, sides.overflowed
    queue.launch(kernel, ceil_div(count, THREADS), THREADS, *given)
    return StatusRule(sides.overflowed, code=OVERFLOWED)


def _new_solution(b: Array) -> LinearSolution:
    return LinearSolution(queue.empty(b.shape, b.dtype), queue.empty(len(b), np.int32))
