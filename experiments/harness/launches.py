"""Which kernels a call would launch, and the shapes at which that changes. Nothing is run."""

from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.typing import DTypeLike

from stedc import pipeline
from stedc.gpu import runtime
from stedc.gpu.operations import Kernel, Launch
from stedc.kernels.launch import queue
from stedc.kernels.launch.tracing import TracedArray
from stedc.kernels.padding import batch
from stedc.pipeline import Wanted
from stedc.records import Array
from stedc.solvers import linear, pencil
from stedc.stages import Stages
from stedc.status import Solution


def run_definite_solvers(a: Array, b: Array, stages: Stages) -> Solution:
    """Every pipeline that takes a definite B, so that all of their kernels are launched."""
    linear.solve(b, a, linear.System(), stages)
    linear.solve_factored(*pencil.factor(b, Wanted(), stages), a, linear.System(), stages)
    linear.solve(b, a[:, :, :2], linear.System(), stages)
    truncating = Wanted(rcond=0.9)
    pencil.solve_factored(a, *pencil.factor(b, truncating, stages), truncating, stages)
    pencil.solve_shifted(b, b, Wanted(sigma=-1.0), stages)
    stages.check_hermitian(b, 1e-7)
    pencil.solve(a, b, Wanted(type=3), stages)
    return pencil.solve(a, b, Wanted(tolerance=(0.0, 0.0)), stages)


def run_padding(a: Array, orders: list[int], lower: bool, stages: Stages) -> None:
    """Pad leading blocks of the first matrix of a, and cut the results in both ways."""
    address = 0 if isinstance(a, TracedArray) else runtime().address(a)
    table = np.array([(address, a.shape[1], 1, n) for n in orders], np.int64)
    padded, arranged = batch.pad(table, a.dtype, lower, (0, 1), with_zeros=True)
    batch.cut_pairs(pipeline.solve_dense(padded, Wanted(lower), stages), a.dtype, arranged)
    batch.cut_matrices(*batch.pad(table, a.dtype, lower, None, with_zeros=False))


def kernels_of(function: Callable[..., object], *arguments: object) -> list[Kernel]:
    """Those that it launches, in order, for arguments whose arrays are traced."""
    _, queued = queue.trace(function, *arguments)
    return [what.kernel for _, _, what in queued if isinstance(what, Launch)]


def thresholds(
    shape_of: Callable[[int], tuple], dtype: DTypeLike, last: int, stages: Stages
) -> list[int]:
    """Each x < last where the shapes of x and x + 1 launch different kernels, by bisection."""

    @cache
    def kernels(x: int) -> set[Kernel]:
        a = TracedArray.new(shape_of(x), dtype)
        return set(kernels_of(pipeline.solve_dense, a, Wanted(), stages))

    def between(low: int, high: int) -> list[int]:
        if kernels(low) == kernels(high):
            return []
        middle = (low + high) // 2
        return [low] if middle == low else between(low, middle) + between(middle, high)

    return between(1, last)
