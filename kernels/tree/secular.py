"""Find every root of a level, a group of lanes to each. Few roots get more lanes each."""

from stedc.gpu.operations import Kernel
from stedc.kernels.tree.items import launch_items
from stedc.kernels.tree.records import new_roots
from stedc.kernels.tuning import routes
from stedc.kernels.tuning.tuning import Tuning
from stedc.records import Roots, Secular
from stedc.tree.secular import MAX_ITERATIONS


def solve_secular(
    equation: Secular, max_iterations: int = MAX_ITERATIONS, *, tuning: Tuning
) -> Roots:
    (merges, size), dtype = equation.z.shape, equation.z.dtype
    lanes = routes.lanes_per_root(merges, size, tuning)
    out = new_roots(merges, size, dtype)
    kernel = Kernel("tree/secular.cu", "solve_secular", (dtype, lanes))
    launch_items(kernel, merges, size, lanes, equation, max_iterations, out)
    return out
