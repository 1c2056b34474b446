"""Sort the rows of full matrices by size, and restore those of their eigenvectors."""

import numpy as np

from stedc.arrays import real_dtype
from stedc.gpu.operations import Kernel, ceil_div
from stedc.kernels.common.views import as_result, triangle
from stedc.kernels.launch import queue
from stedc.kernels.scaling.finish import strip_threads
from stedc.kernels.scaling.scale import Largest, Order, copy_scaled
from stedc.kernels.shapes import Passes
from stedc.records import Array, Sorted

FILE = "scaling/sort.cu"


def sort_rows(a: Array) -> Sorted:
    source = triangle(a, True)
    order = find_order(source, Largest())
    copy_scaled(source, Largest(), order, (a, None, None))
    return Sorted(a, order.rows)


def find_order(source: tuple, largest: Largest) -> Order:
    """For the matrices that a `triangle` stands for."""
    (batch, n, _), dtype = source[0][0].shape, source[0][0].dtype
    keys = queue.empty((batch, n), real_dtype(dtype))
    order = Order(queue.empty((batch, n), np.int32), queue.empty(batch, np.int32))
    kernel = Kernel(FILE, "measure_rows", (dtype,))
    queue.launch(kernel, batch * ceil_div(n, 32), Passes.THREADS, source, n, largest, keys)
    kernel = Kernel(FILE, "rank_rows", (dtype,))
    queue.launch(kernel, batch * ceil_div(n, Passes.THREADS), Passes.THREADS, keys, n, *order)
    return order


def restore_rows(v: Array, rows: Array) -> Array:
    (batch, n, k), v = v.shape, as_result(v)
    kernel, scratch = Kernel(FILE, "restore_rows", (v.dtype,)), queue.empty(v.shape, v.dtype)
    queue.launch(kernel, batch * ceil_div(k, 32), strip_threads(n), v, rows, n, k, scratch)
    return v


def restore_and_orient(v: Array, rows: Array, upside_down: bool) -> Array | None:
    """None if a block cannot hold a sector of every row."""
    batch, n, k = v.shape
    down = ceil_div(n, Passes.RESTORING_BYTES // v.itemsize)  # threads that share a column
    if down * Passes.SECTOR_BYTES // v.itemsize > Passes.RESTORING_THREADS:
        return None
    log_width = min(5, (Passes.RESTORING_THREADS // down).bit_length() - 1)
    kernel, v = Kernel(FILE, "restore_and_orient", (v.dtype,)), as_result(v)
    blocks, threads = batch * ceil_div(k, 1 << log_width), 32 * ceil_div(down << log_width, 32)
    queue.launch(kernel, blocks, threads, v, rows, n, k, log_width, upside_down)
    return v
