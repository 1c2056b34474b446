"""The back-transformation with Z in the tensor cores' accumulators: see chunks.cuh."""

import numpy as np

from stedc.gpu.operations import Kernel, ceil_div
from stedc.kernels.common.views import strided
from stedc.kernels.launch import queue
from stedc.kernels.shapes import Chunks
from stedc.kernels.tuning.layouts import HeldSlab, SplitSlab
from stedc.records import Array

FILE, SPLIT_FILE = "tridiag/one_stage/chunks.cu", "tridiag/one_stage/split_chunks.cu"


def reflect_chunks(
    rows: Array, tau: Array, z: Array, slab: HeldSlab | SplitSlab, offset: int
) -> Array:
    """Q z, for a real z. Row k of `rows` is vᴴ, with its 1 in column k + offset."""
    (batch, n, columns), dtype = z.shape, rows.dtype
    reflectors, shared = (rows, tau, batch, n, n - offset), slab.shared_bytes(dtype.itemsize)
    if isinstance(slab, SplitSlab):
        strips = ceil_div(n, Chunks.SPLIT_SIZE)
        chunks, squares = batch * strips, batch * strips * (strips + 3) // 2
        factors = queue.empty((squares, Chunks.SPLIT_SIZE**2), np.float32)
        first = Kernel(SPLIT_FILE, "split_chunks", (dtype,))
        second = Kernel(SPLIT_FILE, "reflect_split_chunks", (dtype, *slab, shared))
        given: tuple = factors, n, n - offset
    else:
        chunks = batch * ceil_div(n - offset, Chunks.size(dtype.itemsize))
        factors = queue.empty((chunks, Chunks.FACTOR_ENTRIES), np.float64)
        first = Kernel(FILE, "factor_chunks", (dtype,))
        second = Kernel(FILE, "reflect_chunks", (dtype, *slab, shared))
        given = reflectors, factors
    warps = Chunks.FACTOR_WARPS
    queue.launch(first, ceil_div(chunks, warps), 32 * warps, reflectors, factors)
    out = queue.empty(z.shape, dtype)
    blocks = batch * ceil_div(columns, slab.width(dtype.itemsize))
    queue.launch(second, blocks, slab.threads, *given, (strided(z), out, columns), shared=shared)
    return out
