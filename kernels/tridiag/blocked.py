"""Back-transformation by blocks of reflectors, in GEMMs (LAPACK: ormtr, unmtr)."""

from stedc.kernels import queue
from stedc.kernels.operations import Kernel
from stedc.kernels.scaling import contiguous
from stedc.records import Array

THREADS, WARPS = 256, 8


def reflect_blocks(
    reflectors: Array, tau: Array, z: Array, block: int, bandwidth: int = 1
) -> Array:
    """Q z as (I - V T Vᴴ) z for each `block` reflectors, from the last.

    Row k of `reflectors` is vᴴ, with its 1 in column k + bandwidth.
    """
    batch, n, columns = z.shape
    z = contiguous(z, reflectors.dtype)
    total = min(reflectors.shape[1], n - bandwidth)
    # Starting at the diagonal multiplies a few zeros, but keeps the rows aligned.
    starts = range(0, total, block)
    vs = [reflectors[:, start : min(start + block, total), start:] for start in starts]
    gram = queue.empty((batch, len(vs), block, block), z.dtype)
    for i, v in enumerate(vs):
        queue.gemm(v, v, gram[:, i, : v.shape[1], : v.shape[1]], "NC")
    t = triangular_factors(gram, tau, total)

    dots, weighted = (queue.empty((batch, block, columns), z.dtype) for _ in range(2))
    for i, v in reversed(list(enumerate(vs))):
        count, rows = v.shape[1], z[:, starts[i] :]
        queue.gemm(v, rows, dots[:, :count])
        queue.gemm(t[:, i, :count, :count], dots[:, :count], weighted[:, :count])
        queue.gemm(v, weighted[:, :count], rows, "CN", -1, 1)
    return z


def triangular_factors(gram: Array, tau: Array, reflectors: int) -> Array:
    """Each T, from the upper triangles of the Gram matrices (batch, blocks, block, block)."""
    batch, blocks, block, _ = gram.shape
    t = queue.empty(gram.shape, gram.dtype)
    kernel = Kernel("tridiag/blocked.cu", "triangular_factors", (gram.dtype, block))
    arguments = gram, tau, tau.strides[0] // tau.itemsize, reflectors, t
    queue.launch(kernel, batch * blocks * block // WARPS, THREADS, *arguments)
    return t
