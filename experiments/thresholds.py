"""By how much does the time rise where one more row brings other kernels?"""

from collections.abc import Callable
from functools import partial

import cupy

import stedc
from experiments.accuracy import require_accurate, worst_ratios
from experiments.forcing import thresholds
from experiments.timing import GRAPH_BELOW_MS, median_ms, replayed_ms
from stedc.kernels import runtime
from stedc.records import Array
from stedc.reference import matrix

LARGEST_ORDERS = {1: 4700, 32: 1100, 2048: 260, 131_072: 33}  # by batch


def rise(batch: int, n: int, dtype: str) -> float:
    """From n to n + 1. Both are timed in one way, since a replay leaves out the host's time."""
    pair = [matrix("gaussian", x, batch=batch, dtype=dtype, device="cuda") for x in (n, n + 1)]
    before, after = (milliseconds(partial(median_ms, budget_ms=20), a) for a in pair)
    if before < GRAPH_BELOW_MS:
        before, after = (milliseconds(replayed_ms, a) for a in pair)
    return after / before


def milliseconds(timer: Callable, a: Array) -> float:
    ms, solution = timer(partial(stedc.syevd, a))
    w, v, _ = solution.check()
    require_accurate(worst_ratios(a, w, v), f"{a.shape} in {a.dtype}")
    return ms


if __name__ == "__main__":
    print(runtime.device().name, end="\n\n")
    print("| batch | dtype | thresholds | largest rises |\n|--:|---|--:|---|")
    cupy.cuda.Stream(non_blocking=True).use()
    for batch, last in LARGEST_ORDERS.items():
        for dtype in "float32", "float64", "complex64", "complex128":
            orders = thresholds(lambda n, batch=batch: (batch, n, n), dtype, last)
            rises = sorted(((rise(batch, n, dtype), n) for n in orders), reverse=True)
            worst = ", ".join(f"{x:.2f} after {n}" for x, n in rises[:3])
            print(f"| {batch:,} | {dtype} | {len(orders)} | {worst} |", flush=True)
