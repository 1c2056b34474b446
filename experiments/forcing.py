"""Finds where the routes part, and sends a solve down one that its shape would not pick."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any
from unittest import mock

from numpy.typing import DTypeLike

from stedc import pipeline
from stedc.kernels import pieces, queue, routes, runtime
from stedc.kernels.operations import Kernel, Launch
from stedc.kernels.virtual import Virtual
from stedc.stock import stock_stages

NOT_IN_ONE_LAUNCH = {"block_group": None, "warp_group": None}


@contextmanager
def forced(choices: dict[str, Any]) -> Iterator[set[Kernel]]:
    """Each key is a function of `kernels/routes.py`, or a limit of the device, with its value."""
    kernels, bind, device = set(), runtime.bind_launch, runtime.device()
    limits = {
        name: min(x, getattr(device, name)) for name, x in choices.items() if hasattr(device, name)
    }

    def bind_noting(launch: Launch, words: Any) -> Any:
        kernels.add(launch.kernel)
        return bind(launch, words)

    with ExitStack() as patches:
        for name in choices.keys() - limits.keys():
            patches.enter_context(mock.patch.object(routes, name, lambda *_, x=choices[name]: x))
        patches.enter_context(
            mock.patch.object(runtime, "device", lambda: device._replace(**limits))
        )
        patches.enter_context(mock.patch.object(runtime, "bind_launch", bind_noting))
        pieces.schedule.cache_clear()
        patches.callback(pieces.schedule.cache_clear)
        yield kernels


def thresholds(shape_of: Callable[[int], tuple], dtype: DTypeLike, last: int) -> list[int]:
    """Each x < last where the shapes of x and x + 1 launch different kernels, by bisection."""

    @cache
    def kernels(x: int) -> set[Kernel]:
        a = Virtual.new(shape_of(x), dtype)
        _, queued = queue.record(pipeline.solve_dense, a, True, True, stock_stages("cuda"))
        return {what.kernel for _, _, what in queued if isinstance(what, Launch)}

    def between(low: int, high: int) -> list[int]:
        if kernels(low) == kernels(high):
            return []
        middle = (low + high) // 2
        return [low] if middle == low else between(low, middle) + between(middle, high)

    return between(1, last)
