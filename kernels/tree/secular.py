"""Find every root of a level, a group of lanes to each. Few roots get more lanes each."""

from stedc.kernels.launch import queue
from stedc.kernels.tree.records import launch_roots
from stedc.kernels.tuning.tuning import Tuning
from stedc.records import Roots, Secular
from stedc.stages import contracts
from stedc.tree.secular import MAX_ITERATIONS


def solve_secular(
    equation: Secular, max_iterations: int = MAX_ITERATIONS, *, tuning: Tuning
) -> Roots:
    out, z = queue.allocate(contracts.roots(equation)), equation.z
    launch_roots("tree/secular.cu", "solve_secular", z, tuning, equation, max_iterations, out)
    return out
