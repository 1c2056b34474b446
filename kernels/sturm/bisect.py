"""Counts and bisection, with as many shifts as the card takes in the time of one."""

from itertools import pairwise

import numpy as np

from stedc.gpu.operations import Kernel, ceil_div
from stedc.kernels.launch import queue
from stedc.kernels.shapes import Passes
from stedc.kernels.tuning.tuning import Tuning
from stedc.records import Array
from stedc.sturm.bisect import passes

FILE = "sturm/bisect.cu"
THREADS = 64


def count_up_to(d: Array, e: Array, x: Array) -> Array:
    (batch, m), counts = x.shape, queue.empty(x.shape, np.int32)
    kernel = Kernel(FILE, "count_eigenvalues", (d.dtype,))
    queue.launch(kernel, batch * ceil_div(m, 32), THREADS, d, e, d.shape[1], x, m, counts)
    return counts


def bisect(d: Array, e: Array, columns: range, *, tuning: Tuning) -> tuple[Array, Array]:
    (batch, n), k = d.shape, len(columns)
    plan = passes(max(32, tuning.shifts_per_sm * tuning.device.multiprocessors // (batch * k)))
    drops = queue.zeros((len(plan) + 1, batch * k), np.uint64)
    kernel = Kernel(FILE, "narrow_bounds", (d.dtype,))
    for (bits, left), bounds in zip(
        plan, pairwise(drops[i] for i in range(len(drops))), strict=True
    ):
        blocks = batch * k * ceil_div(1 << bits, 32)
        queue.launch(kernel, blocks, THREADS, d, e, n, columns.start, k, bits, left, *bounds)
    wide, w = queue.empty((batch, k), np.float64), queue.empty((batch, k), d.dtype)
    kernel, blocks = (
        Kernel(FILE, "bounds_as_values", (d.dtype,)),
        ceil_div(batch * k, Passes.THREADS),
    )
    queue.launch(kernel, blocks, Passes.THREADS, drops[len(plan)], batch * k, wide, w)
    return wide, w
