"""Back-transformation on the tensor cores, a block to each slab of Z's columns."""

from stedc.arrays import real_dtype
from stedc.gpu.operations import Kernel, ceil_div
from stedc.kernels.common.views import by_rows
from stedc.kernels.launch import queue
from stedc.kernels.shapes import Products
from stedc.kernels.tuning.layouts import Tile
from stedc.records import Array


def factor_blocks(reflectors: Array, tau: Array) -> Array:
    """The T of each block of the rows of `reflectors`."""
    batch, dtype = len(reflectors), reflectors.dtype
    block = Tile.rows(dtype)
    blocks = ceil_div(reflectors.shape[1], block)
    t = queue.empty((batch, blocks, block, block), dtype)
    shared = Products.factor_bytes(dtype.itemsize, block)
    kernel = Kernel("tridiag/factors.cu", "factor_blocks", (dtype, shared))
    arguments = by_rows(reflectors), tau, tau.strides[0] // tau.itemsize, batch, t
    queue.launch(kernel, batch * blocks, Products.PRODUCT_THREADS, *arguments, shared=shared)
    return t


def reflect_slabs(reflectors: Array, t: Array, z: Array, tile: Tile) -> None:
    """z = Q z, for the Q of all rows of `reflectors`, and the T of `factor_blocks`."""
    (batch, _, columns), dtype, threads = z.shape, z.dtype, Products.PRODUCT_THREADS
    shared = Products.slab_bytes(real_dtype(dtype).itemsize, tile.units)
    kernel = Kernel("tridiag/slabs.cu", "reflect_slabs", (dtype, *tile, shared))
    slabs = batch * ceil_div(columns, tile.columns)
    queue.launch(kernel, slabs, threads, by_rows(reflectors), t, by_rows(z), shared=shared)
