"""Launches linear.cu, or the blocked factorisation for larger matrices."""

import numpy as np

from stedc.kernels import queue
from stedc.kernels.definite.cholesky import BLOCK, THREADS, WARPS, cholesky, solve_triangular
from stedc.kernels.operations import Kernel, ceil_div
from stedc.kernels.scaling import scale, strided, triangle
from stedc.kernels.tuning.tuning import Tuning
from stedc.kernels.verdicts import Verdict, rescale, settle
from stedc.records import Array
from stedc.status import NOT_FINITE, OVERFLOW, LinearSolution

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

    distinct = 1 if a.strides[0] == 0 else batch
    shifted, rows = queue.empty((distinct, n, n), a.dtype), distinct * n
    kernel = Kernel(FILE, "copy_shifted", (a.dtype,))
    queue.launch(kernel, ceil_div(rows, WARPS), THREADS, source, shift, rows, n, shifted)
    scaled = scale(shifted, lower=False, overwrite=True, even=True, tuning=tuning)
    u, minor = cholesky(scaled.a)
    given = rescale(b, x, (scaled.exponent, -2))
    solve_triangular(u, solve_triangular(u, x, adjoint=True), adjoint=False)
    return settle(
        out,
        Verdict(scaled.info),
        Verdict(given.before, code=NOT_FINITE),
        Verdict(minor),
        Verdict(rescale(x, x).after, code=OVERFLOW),
    )
