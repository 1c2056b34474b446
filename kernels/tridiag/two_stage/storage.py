"""Take the band out of a reduced matrix, a warp to a row."""

from stedc.constants import MAX_BANDWIDTH
from stedc.gpu.operations import Kernel, ceil_div
from stedc.kernels.launch import queue
from stedc.records import Array

THREADS, WARPS = 256, 8


def extract_band(a: Array, n: int, clear: int) -> Array:
    """From the first n rows and columns."""
    batch, order, _ = a.shape
    band = queue.empty((batch, n, MAX_BANDWIDTH + 1), a.dtype)
    kernel = Kernel("tridiag/two_stage/storage.cu", "extract_band", (a.dtype,))
    queue.launch(kernel, ceil_div(batch * n, WARPS), THREADS, a, batch * n, n, order, clear, band)
    return band
