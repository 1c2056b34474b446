"""Recompute z from the roots, a group of lanes to an entry. Few entries get more lanes each."""

from stedc.gpu.operations import Kernel
from stedc.kernels.launch import queue
from stedc.kernels.tree.items import launch_items
from stedc.kernels.tuning import routes
from stedc.kernels.tuning.tuning import Tuning
from stedc.records import Array, Roots, Secular


def recompute_weights(equation: Secular, roots: Roots, *, tuning: Tuning) -> Array:
    (merges, size), dtype = equation.z.shape, equation.z.dtype
    lanes = routes.lanes_per_root(merges, size, tuning)
    out = queue.empty((merges, size), dtype)
    kernel = Kernel("tree/weights.cu", "recompute_weights", (dtype, lanes))
    launch_items(kernel, merges, size, lanes, equation, roots, out)
    return out
