"""The grids of the two passes over one triangle: see mirror.cuh."""

import numpy as np

from stedc.gpu.operations import ceil_div
from stedc.kernels.launch import queue
from stedc.kernels.shapes import Passes
from stedc.kernels.tuning.tuning import Tuning
from stedc.records import Scaled


def parts_per_matrix(batch: int, n: int, tuning: Tuning) -> int:
    """How many blocks share a matrix's rows, so that a search through them fills the card."""
    return min(
        ceil_div(n, Passes.WARPS),
        ceil_div(tuning.scan_blocks_per_sm * tuning.device.multiprocessors, batch),
    )


def parts_in_steps(batch: int, n: int, tuning: Tuning) -> int:
    """The same where several blocks need a launch for each step, which costs small matrices."""
    return 1 if n <= tuning.one_block_scans_up_to else parts_per_matrix(batch, n, tuning)


def mirror_tiles(batch: int, n: int) -> int:
    """The blocks of a pass that takes a tile of one triangle each."""
    side = ceil_div(n, Passes.TILE)
    return batch * side * (side + 1) // 2


def new_scaled(source: tuple, overwrite: bool) -> Scaled:
    """Memory for the whole matrices of a `triangle`: its own if that is allowed and possible."""
    stored = source[0][0]
    in_place = overwrite and stored.flags.c_contiguous
    a = stored if in_place else queue.empty(stored.shape, stored.dtype)
    return Scaled(a, queue.empty(len(a), np.int32), queue.empty(len(a), np.int32))
