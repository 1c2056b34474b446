"""Sort each merge's roots in among its deflated values. Few roots get more lanes each."""

from stedc.gpu.operations import Kernel
from stedc.kernels.tree.items import launch_items
from stedc.kernels.tree.records import new_columns, new_spectrum
from stedc.kernels.tuning import routes
from stedc.kernels.tuning.tuning import Tuning
from stedc.records import Array, Columns, Deflation, Roots, Spectrum


def combine(
    halves: Spectrum, deflation: Deflation, roots: Roots, weights: Array, *, tuning: Tuning
) -> tuple[Spectrum, Columns]:
    (merges, size), dtype = weights.shape, weights.dtype
    lanes = routes.lanes_per_root(merges, size, tuning)
    out = new_spectrum(merges, size, dtype), new_columns(merges, size, dtype)
    kernel = Kernel("tree/combine.cu", "combine", (dtype, lanes))
    launch_items(kernel, merges, size, lanes, halves, deflation, roots, weights, *out)
    return out
