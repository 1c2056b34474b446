"""Eigenvectors from the pivots: a block to a whole vector, and a thread to its two tails."""

import numpy as np

from stedc.gpu.operations import Kernel, ceil_div
from stedc.kernels.common.views import contiguous
from stedc.kernels.launch import queue
from stedc.kernels.sturm.bisect import THREADS
from stedc.records import Array

FILE = "sturm/twisted.cu"


def twisted_vectors(d: Array, e: Array, w: Array) -> Array:
    (batch, k), n = w.shape, d.shape[1]
    pivots, z = queue.empty((batch, k, 2, n), np.float64), queue.empty((batch, k, n), np.float64)
    kernel = Kernel(FILE, "twisted_vectors", (d.dtype,))
    queue.launch(kernel, batch * k, THREADS, d, e, n, k, w, pivots, z)
    return z


def mend_tails(d: Array, e: Array, w: Array, v: Array) -> Array:
    (batch, n, k), v = v.shape, contiguous(v, v.dtype)
    arguments = d, e, n, w, w.strides[0] // w.itemsize, k, batch * k, v
    queue.launch(Kernel(FILE, "mend_tails", (d.dtype,)), ceil_div(batch * k, 32), 32, *arguments)
    return v
