"""Sort each merge's roots in among its deflated values. Few roots get more lanes each."""

from stedc.kernels.launch import queue
from stedc.kernels.tree.records import launch_roots
from stedc.kernels.tuning.tuning import Tuning
from stedc.records import Array, Columns, Deflation, Roots, Spectrum
from stedc.stages import contracts


def combine(
    halves: Spectrum, deflation: Deflation, roots: Roots, weights: Array, *, tuning: Tuning
) -> tuple[Spectrum, Columns]:
    inputs = halves, deflation, roots, weights
    out = queue.allocate(contracts.combined(*inputs))
    launch_roots("tree/combine.cu", "combine", weights, tuning, *inputs, *out)
    return out
