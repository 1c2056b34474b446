"""How panels are laid over blocks, and how a tall matrix is cut into blocks of rows."""

from math import isqrt

import numpy as np

from stedc.constants import MAX_BANDWIDTH
from stedc.gpu.device import PORTABLE_CLUSTER
from stedc.gpu.operations import ceil_div
from stedc.kernels.shapes import BandPanel
from stedc.kernels.tuning import routes
from stedc.kernels.tuning.tuning import Tuning

# How many times shorter a stack of triangles must be than its matrix, since it is factored anew.
NARROW_SHRINKING, SHRINKING = 4, 8
TALL = 2  # rows to a column, from which one T for all reflectors takes fewer flops


def cluster(batch: int, columns: int, itemsize: int, tuning: Tuning) -> tuple[int, int] | None:
    """The blocks that hold a panel, and the columns of each; None if no cluster is large enough."""
    device, runs = tuning.device, (*tuning.band_panel_runs[itemsize], BandPanel.run(itemsize))
    if columns <= runs[-2]:
        return 1, next(run for run in runs if columns <= run)
    room = min(device.largest_cluster, device.multiprocessors * device.cluster_share / batch)
    for run in runs:
        blocks = 1 << (ceil_div(columns, run) - 1).bit_length()
        if blocks <= room:
            break
    return (blocks, run) if blocks <= device.largest_cluster else None


def narrow_height(m: int, n: int, itemsize: int) -> int | None:
    """The rows of a block that one block of threads factors whole, if n is small enough."""
    most = BandPanel.run(itemsize)
    if n > MAX_BANDWIDTH or (m > most and NARROW_SHRINKING * n > most):
        return None
    return min(most, max(MAX_BANDWIDTH, 1 << (m - 1).bit_length()))


def block_height(batch: int, m: int, n: int, dtype: np.dtype, tuning: Tuning) -> int:
    """The rows of a block that is factored by panels. The last block is padded with zeros.

    Cutting pays once the card cannot hold the panels of the whole batch at a time.
    """
    device, run = tuning.device, BandPanel.run(dtype.itemsize)
    most = max(run * min(device.largest_cluster, PORTABLE_CLUSTER), SHRINKING * n)
    held = run * device.multiprocessors // 2
    if m < 2 * most or batch * m <= held:
        return routes.padded_length(batch, n, m, dtype, tuning)
    return MAX_BANDWIDTH * ceil_div(m, MAX_BANDWIDTH * ceil_div(m, most))


def reflects_as_one(height: int, n: int, tuning: Tuning) -> bool:
    """Whether a block's n reflectors share one T. That takes 3 n³ flops more, and saves m n²."""
    return routes.has_tiles(tuning) and height >= TALL * n


def reflecting_step(m: int) -> int | None:
    """How many reflectors of a matrix of m rows may act together; None for the usual block.

    A matrix near a cyclic shift has reflectors that each swap a row with the next. Their T is full
    of ones, so its errors grow with its order, while the contract's unit grows only with m.
    """
    return 32 if m < 384 else 64 if m < 768 else None


def tries_gram(columns: int, tuning: Tuning) -> bool:
    """Whether a panel is factored from its Gram matrix, whose sums take float64 tensor cores."""
    is_quick = routes.has_tiles(tuning) and not tuning.device.has_slow_float64
    return is_quick and columns >= max(tuning.gram_panels_from, MAX_BANDWIDTH + 1)


def gram_length(batch: int, columns: int, tuning: Tuning) -> int:
    """Columns to each part of a panel's Gram matrix. One block has to add up all the parts."""
    parts = min(isqrt(columns // 64), ceil_div(tuning.device.multiprocessors, batch))
    return 256 * ceil_div(columns, 256 * parts)
