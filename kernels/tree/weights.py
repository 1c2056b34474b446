"""Recompute z from the roots, a group of lanes to an entry. Few entries get more lanes each."""

from stedc.kernels.launch import queue
from stedc.kernels.tree.records import launch_roots
from stedc.kernels.tuning.tuning import Tuning
from stedc.records import Array, Roots, Secular
from stedc.stages import contracts


def recompute_weights(equation: Secular, roots: Roots, *, tuning: Tuning) -> Array:
    out = queue.allocate(contracts.weights(equation, roots))
    launch_roots("tree/weights.cu", "recompute_weights", out, tuning, equation, roots, out)
    return out
