"""Which kernels a call would launch, and the shapes at which that changes. Nothing is run."""

from collections.abc import Callable
from functools import cache

from numpy.typing import DTypeLike

from stedc import pipeline
from stedc.kernels.launch import queue
from stedc.kernels.launch.operations import Kernel, Launch
from stedc.kernels.launch.tracing import TracedArray
from stedc.stages import Stages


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
        return set(kernels_of(pipeline.solve_dense, a, True, True, stages))

    def between(low: int, high: int) -> list[int]:
        if kernels(low) == kernels(high):
            return []
        middle = (low + high) // 2
        return [low] if middle == low else between(low, middle) + between(middle, high)

    return between(1, last)
