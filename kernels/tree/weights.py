"""Launches weights.cu."""

from stedc.kernels import queue, routes, runtime
from stedc.kernels.operations import Kernel
from stedc.kernels.tree.items import launch_items
from stedc.records import Array, Roots, Secular


def recompute_weights(equation: Secular, roots: Roots) -> Array:
    (merges, size), dtype = equation.z.shape, equation.z.dtype
    lanes = routes.lanes_per_root(merges * size, runtime.device())
    out = queue.empty((merges, size), dtype)
    kernel = Kernel("tree/weights.cu", "recompute_weights", (dtype, lanes))
    launch_items(kernel, merges, size, lanes, equation, roots, out)
    return out
