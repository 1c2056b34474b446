"""Launches small.cu."""

import numpy as np

from stedc.kernels import routes, runtime
from stedc.kernels.scaling import real_dtype, triangle
from stedc.kernels.source import Kernel, ceil_div
from stedc.records import Array
from stedc.status import Solution


def solve_small(a: Array, lower: bool, vectors: bool) -> Solution | None:
    batch, n, _ = a.shape
    group = routes.small_group(batch, n, a.dtype, runtime.device())
    if group is None:
        return None
    out = Solution(
        runtime.empty((batch, n), real_dtype(a.dtype)),
        runtime.empty(a.shape, a.dtype) if vectors else None,
        runtime.empty(batch, np.int32),
    )
    kernel = Kernel("small.cu", "solve_small", (a.dtype, *group, vectors))
    runtime.launch(kernel, ceil_div(batch * group.lanes, 32), 32, triangle(a, lower), batch, n, out)
    return out
