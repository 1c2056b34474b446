"""How far each matrix is from Hermitian: blocks share its rows, and then one thread judges it."""

import numpy as np

from stedc.kernels.common.views import strided
from stedc.kernels.launch import queue
from stedc.kernels.launch.operations import Kernel, ceil_div
from stedc.kernels.launch.source import constants
from stedc.kernels.scaling.mirror import parts_per_matrix
from stedc.kernels.tuning.tuning import Tuning
from stedc.records import Array

FILE = "scaling/symmetry.cu"
CUDA = constants(FILE)


def check_symmetry(a: Array, atol: float, rtol: float, *, tuning: Tuning) -> Array:
    batch, n, _ = a.shape
    parts = parts_per_matrix(batch, n, tuning)
    found, info = queue.empty((batch, parts, 2), np.float64), queue.empty(batch, np.int32)
    kernel = Kernel(FILE, "find_asymmetry", (a.dtype,))
    queue.launch(kernel, batch * parts, CUDA.THREADS, strided(a), n, parts, found)
    kernel = Kernel(FILE, "judge_symmetry", (found.dtype,))
    arguments = found, batch, parts, float(atol), float(rtol), info
    queue.launch(kernel, ceil_div(batch, CUDA.THREADS), CUDA.THREADS, *arguments)
    return info
