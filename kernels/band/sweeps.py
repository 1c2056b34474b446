"""Launches sweeps.cu."""

from typing import NamedTuple

import numpy as np

from stedc.kernels import queue
from stedc.kernels.operations import Kernel, ceil_div
from stedc.kernels.scaling import contiguous
from stedc.records import MAX_BANDWIDTH, Array

THREADS, WARPS = 128, 4
PER_PASS, BLOCK_ENTRIES = 8, 8 * (MAX_BANDWIDTH + 12) + 8 * 8  # of SweepBlock


class Sweeps(NamedTuple):
    """The Q of the chase."""

    blocks: Array  # (batch, blocks, BLOCK_ENTRIES)

    def apply(self, z: Array) -> Array:
        (batch, n, columns), dtype = z.shape, self.blocks.dtype
        z = contiguous(z, dtype)
        slabs = ceil_div(columns, WARPS * (8 if dtype.kind == "c" else 16))
        kernel = Kernel("band/sweeps.cu", "reflect_sweeps", (dtype,))
        shared = PER_PASS * BLOCK_ENTRIES * dtype.itemsize
        queue.launch(kernel, batch * slabs, THREADS, self.blocks, n, columns, z, shared=shared)
        return z


def new_sweep_blocks(batch: int, n: int, dtype: np.dtype) -> Array:
    passes = max(1, ceil_div(n - 1, MAX_BANDWIDTH))
    return queue.zeros((batch, passes * (passes + 1) // 2 * PER_PASS, BLOCK_ENTRIES), dtype)


def factor_sweeps(blocks: Array) -> Array:
    count = blocks.shape[0] * blocks.shape[1]
    kernel = Kernel("band/sweeps.cu", "factor_sweeps", (blocks.dtype,))
    queue.launch(kernel, ceil_div(count, WARPS), THREADS, blocks, count)
    return blocks
