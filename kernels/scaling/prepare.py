"""Scale and sort matrices together, so that each is written once."""

import numpy as np

from stedc.gpu.operations import Kernel
from stedc.kernels.launch import queue
from stedc.kernels.scaling.mirror import new_scaled
from stedc.kernels.scaling.scale import as_source, copy_scaled, find_largest
from stedc.kernels.scaling.sort import find_order
from stedc.kernels.tuning import routes
from stedc.kernels.tuning.tuning import Tuning
from stedc.records import Array, Scaled


def scale_and_sort(
    a: Array, lower: bool, overwrite: bool, *, tuning: Tuning, bandwidth: int | None = None
) -> tuple[Scaled, Array]:
    """The scaled and sorted matrices, and the rows of `Sorted`. Small ones take one launch.

    Their upper triangles are not filled in if the stock reduction will not read them.
    """
    batch, n, _ = a.shape
    lower_only = routes.reads_one_triangle(batch, n, a.dtype, tuning, bandwidth)
    source = as_source(a, lower, overwrite)
    out, shared = new_scaled(source, overwrite), 512 + n * (n + 1) // 2 * a.itemsize + 12 * n
    if threads := routes.preparing_threads(batch, n, shared, tuning):
        rows = queue.empty((batch, n), np.int32)
        kernel = Kernel("scaling/prepare.cu", "scale_and_sort", (a.dtype,))
        queue.launch(kernel, batch, threads, source, n, lower_only, out, rows, shared=shared)
        return out, rows
    largest = find_largest(source, tuning)
    order = find_order(source, largest)
    copy_scaled(source, largest, order, out, lower_only)
    return out, order.rows
