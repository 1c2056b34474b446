"""The weights that combine a panel's Wᴴ, a block to every few of their columns."""

from stedc.kernels.launch import queue
from stedc.kernels.launch.operations import Kernel
from stedc.kernels.launch.source import constants
from stedc.records import Array

FILE = "tridiag/two_stage/weights.cu"
CUDA = constants(FILE)


def update_weights(products: Array, t: Array, b: int) -> Array:
    assert b == t.shape[1] == CUDA.BANDWIDTH
    (batch, _, width), weights = products.shape, queue.empty(products.shape, t.dtype)
    kernel, blocks = Kernel(FILE, "update_weights", (t.dtype,)), batch * width // CUDA.COLUMNS
    arguments, shared = (products, t, batch, width, weights), CUDA.COLUMNS * width * t.itemsize
    queue.launch(kernel, blocks, CUDA.THREADS, *arguments, shared=shared)
    return weights
