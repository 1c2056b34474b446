"""The chase's reflectors in blocks: their memory, and their T, a warp to a block."""

import numpy as np

from stedc.arrays import real_dtype
from stedc.constants import MAX_BANDWIDTH
from stedc.kernels.launch import queue
from stedc.kernels.launch.operations import Kernel, ceil_div
from stedc.kernels.launch.source import constants
from stedc.records import Array

FILE = "tridiag/two_stage/blocks.cu"
CUDA = constants(FILE)


def new_sweep_blocks(batch: int, n: int, sweeps: int, dtype: np.dtype) -> Array:
    places = sum(
        count_positions(n - done * CUDA.PASS_SWEEPS) for done in range(count_passes(sweeps))
    )
    real_bytes = real_dtype(dtype).itemsize
    shape = batch, places * CUDA.PASS_SWEEPS, CUDA.sweep_entries(real_bytes)
    return queue.zeros(shape, dtype)


def factor_sweeps(blocks: Array) -> Array:
    count = len(blocks) * blocks.shape[1] // CUDA.block_sweeps(real_dtype(blocks.dtype).itemsize)
    kernel = Kernel(FILE, "factor_sweeps", (blocks.dtype,))
    queue.launch(kernel, ceil_div(count, CUDA.WARPS), CUDA.THREADS, blocks, count)
    return blocks


def count_positions(n: int) -> int:
    """Of the first sweep."""
    return max(1, ceil_div(n - 1, MAX_BANDWIDTH))


def count_passes(sweeps: int) -> int:
    return max(1, ceil_div(sweeps, CUDA.PASS_SWEEPS))
