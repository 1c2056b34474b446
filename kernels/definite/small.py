"""A small pencil of type 1, in one launch before its standard problem and one after it."""

from collections.abc import Callable

import numpy as np

from stedc.gpu.operations import Kernel
from stedc.kernels.common.views import triangle
from stedc.kernels.launch import queue
from stedc.kernels.shapes import Definite
from stedc.records import Array
from stedc.status import Solution

FILE = "definite/small.cu"


def solve_pencil(
    a: Array, b: Array, lower: bool, vectors: bool, solve_standard: Callable[[Array], Solution]
) -> Solution | None:
    batch, n, _ = a.shape
    if n > Definite.BLOCK:
        return None
    c, u = (queue.empty(a.shape, a.dtype) if is_used else None for is_used in (True, vectors))
    rest = u, *(queue.empty(shape, np.int32) for shape in ((batch, n), batch, batch))
    kernel = Kernel(FILE, "standardize_in_warp", (a.dtype,))
    queue.launch(kernel, batch, 32, triangle(a, lower), triangle(b, lower), n, (c, *rest))
    solution, kernel = solve_standard(c), Kernel(FILE, "recover_in_warp", (a.dtype,))
    queue.launch(kernel, batch, 32, (None, *rest), n, solution.w.shape[1], solution)
    return solution
