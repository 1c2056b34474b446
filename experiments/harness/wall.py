"""Time by the wall clock, which also sees the host's share and every library's streams."""

from collections.abc import Callable
from statistics import median
from time import perf_counter
from typing import Any

LONG_S = 2  # a call that takes this long is timed once


def timed(
    call: Callable[[], Any], wait: Callable[[], object], budget_s: float, warms_up: bool = True
) -> tuple[float, Any]:
    """The median ms of up to 200 calls, each from an idle GPU to an idle GPU, and the last result.

    `wait` returns once the GPU is idle. The first call does not count, unless it is long and has
    nothing to compile, which `warms_up=False` says.
    """
    times: list[float] = []
    while len(times) < 2 or (len(times) <= 200 and sum(times[1:]) < _allowed(times, budget_s)):
        result = None  # so that each call finds the same memory free
        wait()
        start = perf_counter()
        result = call()
        wait()
        times.append(perf_counter() - start)
        if not warms_up and times[0] > LONG_S:
            return 1e3 * times[0], result
    return 1e3 * median(times[1:]), result


def _allowed(times: list[float], budget_s: float) -> float:
    """A median needs three calls, for which the budget stretches."""
    return budget_s * (5 if len(times) < 4 else 1)
