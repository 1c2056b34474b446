"""Launches deflate.cu."""

from stedc.kernels import queue
from stedc.kernels.operations import Kernel, ceil_div
from stedc.kernels.tree.records import INDEX, new_deflation
from stedc.records import Deflation, RankOne
from stedc.tree.deflate import TOLERANCE


def deflate(update: RankOne, tolerance: float = TOLERANCE) -> Deflation:
    (merges, size), dtype = update.z.shape, update.z.dtype
    out = new_deflation(merges, size, dtype)
    rotated, spare = queue.empty((merges, size, 4), dtype), queue.empty((merges, size), INDEX)
    words = ceil_div(size, 32)
    kernel = Kernel("tree/deflate.cu", "deflate", (dtype,))
    threads, shared = 32 * min(words, 32), 32 * dtype.itemsize + 16 * words
    queue.launch(
        kernel, merges, threads, size, float(tolerance), update, rotated, spare, out, shared=shared
    )
    return out
