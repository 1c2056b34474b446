"""Scale, split and tear each tridiagonal matrix, a block to a matrix."""

from stedc.gpu.operations import Kernel, ceil_div
from stedc.kernels.launch import queue
from stedc.records import Array, Torn
from stedc.stages import contracts
from stedc.tree.tear import tree_shape


def tear(d: Array, e: Array, leaf_size: int) -> Torn:
    batch, n = d.shape
    leaves, leaf = tree_shape(n, leaf_size)
    out = queue.allocate(contracts.torn(d, e, leaf_size))
    kernel, threads = Kernel("tree/tear.cu", "tear", (d.dtype,)), min(512, 32 * ceil_div(n, 32))
    queue.launch(kernel, batch, threads, d, e, n, leaves * leaf, leaf, out)
    return out
