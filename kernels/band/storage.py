"""Launches storage.cu."""

import numpy as np

from stedc.kernels import queue
from stedc.kernels.operations import Kernel, ceil_div
from stedc.records import MAX_BANDWIDTH, Array, Scaled

THREADS, WARPS = 256, 8


def extract_band(a: Array, clear: int) -> Array:
    batch, n, _ = a.shape
    band = queue.empty((batch, n, MAX_BANDWIDTH + 1), a.dtype)
    kernel = Kernel("band/storage.cu", "extract_band", (a.dtype,))
    queue.launch(kernel, ceil_div(batch * n, WARPS), THREADS, a, batch * n, n, clear, band)
    return band


def scale_band(band: Array) -> Scaled:
    batch, n, width = band.shape
    out = Scaled(
        queue.empty(band.shape, band.dtype),
        queue.empty(batch, np.int32),
        queue.empty(batch, np.int32),
    )
    kernel = Kernel("band/storage.cu", "scale_band", (band.dtype,))
    queue.launch(kernel, batch, THREADS, band, n, width, out)
    return out
