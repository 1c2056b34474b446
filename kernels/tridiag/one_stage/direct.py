"""The back-transformation in registers, a block to each slab of columns."""

from stedc.kernels.common.views import strided
from stedc.kernels.launch import queue
from stedc.kernels.launch.operations import Kernel, ceil_div
from stedc.kernels.tuning.layouts import Slab
from stedc.records import Array


def reflect_columns(reflectors: Array, tau: Array, z: Array, slab: Slab) -> Array:
    batch, n, columns = z.shape
    out = queue.empty(z.shape, reflectors.dtype)
    kernel = Kernel("tridiag/one_stage/direct.cu", "reflect_columns", (out.dtype, *slab))
    blocks = batch * ceil_div(columns, slab.width)
    queue.launch(kernel, blocks, slab.threads, reflectors, tau, n, strided(z), columns, out)
    return out
