"""Launches deflate.cu."""

from stedc.kernels.launch import queue
from stedc.kernels.launch.operations import Kernel, ceil_div
from stedc.kernels.tree.records import INDEX, new_deflation
from stedc.kernels.tuning.tuning import Tuning
from stedc.records import Deflation, RankOne
from stedc.tree.deflate import TOLERANCE


def deflate(update: RankOne, tolerance: float = TOLERANCE, *, tuning: Tuning) -> Deflation:
    (merges, size), dtype = update.z.shape, update.z.dtype
    out = new_deflation(merges, size, dtype)
    rotated, spare = queue.empty((merges, size, 4), dtype), queue.empty((merges, size), INDEX)
    words = ceil_div(size, 32)
    on_chip = 32 * dtype.itemsize + 16 * words <= tuning.device.shared_bytes
    sets = None if on_chip else queue.empty((merges, 4 * words), INDEX)
    kernel = Kernel("tree/deflate.cu", "deflate", (dtype, on_chip))
    threads, shared = 32 * min(words, 32), 32 * dtype.itemsize + 16 * words * on_chip
    arguments = size, float(tolerance), update, rotated, spare, sets, out
    queue.launch(kernel, merges, threads, *arguments, shared=shared)
    return out
