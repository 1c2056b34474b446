"""Launches vectors.cu, and multiplies by its result."""

from stedc.kernels import queue
from stedc.kernels.operations import Kernel, ceil_div
from stedc.records import Array, Merge

BAND = 64


def merge_vectors(merge: Merge, halves: Array) -> Array:
    (merges, size), dtype = merge.weights.shape, halves.dtype
    u = queue.empty((2 * merges, size // 2, size), dtype)
    threads = min(128, 32 * ceil_div(size, 32))
    blocks = merges * ceil_div(size, BAND) * ceil_div(size, threads)
    kernel = Kernel("tree/vectors.cu", "update_vectors", (dtype,))
    queue.launch(kernel, blocks, threads, size, merge, u)
    return multiply_halves(halves, u)


def multiply_halves(halves: Array, u: Array) -> Array:
    """Each half meets only its own rows of U, so the zero blocks are never multiplied."""
    v = queue.empty(u.shape, u.dtype)
    queue.gemm(halves, u, v)
    return v.reshape(-1, u.shape[2], u.shape[2])
