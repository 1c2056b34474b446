"""Back-transformation by blocks of reflectors, in GEMMs (LAPACK: ormtr, unmtr)."""

from stedc.kernels import queue
from stedc.kernels.operations import Kernel
from stedc.kernels.scaling import contiguous
from stedc.records import Array

THREADS, WARPS = 256, 8


def reflect_blocks(reflectors: Array, tau: Array, z: Array, block: int) -> Array:
    """Q z as (I - V T Vᴴ) z for each `block` reflectors, from the last. The rows hold Vᴴ."""
    batch, n, columns = z.shape
    z = contiguous(z, reflectors.dtype)
    starts = range(0, n - 1, block)
    vs = [reflectors[:, start : min(start + block, n - 1), start:] for start in starts]
    gram, t = (queue.empty((batch, len(vs), block, block), z.dtype) for _ in range(2))
    for i, v in enumerate(vs):
        queue.gemm(v, v, gram[:, i, : v.shape[1], : v.shape[1]], "NC")
    kernel = Kernel("tridiag/blocked.cu", "triangular_factors", (z.dtype, block))
    queue.launch(kernel, batch * len(vs) * block // WARPS, THREADS, gram, tau, n, t)

    dots, weighted = (queue.empty((batch, block, columns), z.dtype) for _ in range(2))
    for i, v in reversed(list(enumerate(vs))):
        count, rows = v.shape[1], z[:, starts[i] :]
        queue.gemm(v, rows, dots[:, :count])
        queue.gemm(t[:, i, :count, :count], dots[:, :count], weighted[:, :count])
        queue.gemm(v, weighted[:, :count], rows, "CN", subtract=True)
    return z
