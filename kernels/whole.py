"""Launches warp.cu and block.cu, each of which is the whole solver for small matrices."""

import numpy as np

from stedc.arrays import real_dtype
from stedc.kernels import queue
from stedc.kernels.operations import Kernel, ceil_div
from stedc.kernels.scaling import triangle
from stedc.kernels.tuning import routes
from stedc.kernels.tuning.tuning import Tuning
from stedc.records import Array
from stedc.status import Solution


def solve_whole(a: Array, lower: bool, vectors: bool, *, tuning: Tuning) -> Solution | None:
    (batch, n, _), dtype = a.shape, a.dtype
    if group := routes.block_group(batch, n, dtype, tuning):
        out = _new_solution(a, vectors)
        kernel = Kernel("block.cu", "solve_in_block", (dtype, *group))
        threads, shared = group.size * group.lanes, group.block_bytes(dtype)
        queue.launch(kernel, batch, threads, triangle(a, lower), n, out, shared=shared)
        return out
    if group := routes.warp_group(n, dtype.itemsize, tuning):
        out = _new_solution(a, vectors)
        kernel = Kernel("warp.cu", "solve_in_warp", (dtype, *group, vectors))
        blocks = ceil_div(batch, 32 // group.lanes)
        queue.launch(kernel, blocks, 32, triangle(a, lower), batch, n, out)
        return out
    return None


def _new_solution(a: Array, vectors: bool) -> Solution:
    return Solution(
        queue.empty(a.shape[:2], real_dtype(a.dtype)),
        queue.empty(a.shape, a.dtype) if vectors else None,
        queue.empty(len(a), np.int32),
    )
