"""`a @ b` on the GPU, at a precision that no setting of CuPy, torch or cuBLAS lowers."""

from math import prod

import numpy as np

from stedc.arrays import namespace
from stedc.kernels.launch import queue
from stedc.records import Array


def matmul(a: Array, b: Array) -> Array:
    """For square matrices of one dtype, whose batch axes broadcast."""
    xp, shape = namespace(a), np.broadcast_shapes(a.shape, b.shape)
    out, stacked = queue.empty(shape, a.dtype), (prod(shape[:-2]), *shape[-2:])
    if out.size:
        a, b = (xp.ascontiguousarray(xp.broadcast_to(x, shape)).reshape(stacked) for x in (a, b))
        queue.gemm(a, b, out.reshape(stacked))
    return out
