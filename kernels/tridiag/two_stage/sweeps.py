"""Apply the chase's reflectors, a block to each pass of sweeps over each slab of columns."""

from functools import partial
from typing import NamedTuple

import numpy as np

from stedc.arrays import real_dtype
from stedc.gpu.operations import Kernel, ceil_div
from stedc.kernels.common.split import find_scales
from stedc.kernels.common.views import contiguous
from stedc.kernels.launch import queue
from stedc.kernels.shapes import SweepPass
from stedc.kernels.tridiag.two_stage.blocks import count_passes, count_positions
from stedc.kernels.tuning import routes
from stedc.kernels.tuning.tuning import Tuning
from stedc.records import Array

FILE = "tridiag/two_stage/sweeps.cu"


class Sweeps(NamedTuple):
    """The Q of the chase."""

    blocks: Array  # (batch, reflectors, entries): FactoredBlocks, each in place of its reflectors
    sweeps: int
    tuning: Tuning

    def apply(self, z: Array) -> Array:
        (batch, n, columns), dtype = z.shape, self.blocks.dtype
        z = contiguous(z, dtype)
        per_warp = SweepPass.REAL_COLUMNS_PER_WARP // (1 + (dtype.kind == "c"))
        slabs = ceil_div(columns, SweepPass.WARPS * per_warp)
        passes = count_passes(self.sweeps)
        per_pass = batch * slabs
        blocks = passes * per_pass
        interval = routes.report_interval(count_positions(n), per_pass, self.tuning)
        interval_bits = interval.bit_length() - 1
        counters = queue.zeros(1 + blocks, np.uint32)
        shared_bytes = partial(SweepPass.shared_bytes, real_dtype(dtype).itemsize)
        buffers = 1 + (shared_bytes(2) <= self.tuning.device.shared_bytes)
        paired = dtype.kind == "c" or (columns % 2 == 0 and queue.is_aligned(z))
        shared = shared_bytes(buffers)
        kernel = Kernel(FILE, "reflect_sweeps", (dtype, buffers, paired, shared))
        # The reflectors keep a column's norm, which is at most √(2 n) times its largest part.
        top = 14 - ceil_div((2 * n - 1).bit_length(), 2)
        scales = find_scales(z, False, top) if dtype.char in "fF" else None
        arguments = self.blocks, passes, n, columns, z, scales, per_pass, interval_bits, counters
        queue.launch(kernel, blocks, SweepPass.THREADS, *arguments, counters[1:], shared=shared)
        return z
