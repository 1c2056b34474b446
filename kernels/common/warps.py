"""Launches in which a warp takes one row or one matrix: see `warps.cuh`."""

import numpy as np

from stedc.gpu.operations import Kernel, ceil_div
from stedc.kernels.launch import queue

WARPS = 4  # to a block


def in_warps(file: str, name: str, dtype: np.dtype, count: int, *arguments: object) -> None:
    """The kernel gets `count` as its first argument."""
    kernel = Kernel(file, name, (dtype,))
    queue.launch(kernel, ceil_div(count, WARPS), 32 * WARPS, count, *arguments)
