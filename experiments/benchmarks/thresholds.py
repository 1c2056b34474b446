"""By how much does the time rise where one more row brings other kernels?"""

from collections.abc import Callable
from functools import partial

import cupy

import stedc
from experiments.harness.accuracy import require_accurate, worst_ratios
from experiments.harness.launches import thresholds
from experiments.harness.timing import GRAPH_BELOW_MS, median_ms, replayed_ms
from stedc.gpu import runtime
from stedc.records import Array
from stedc.reference import matrix

LARGEST_ORDERS = {1: 4700, 32: 1100, 256: 520, 2048: 260, 16_384: 65, 131_072: 33}  # by batch
DTYPES = ("float32", "float64", "complex64", "complex128")


def rise(batch: int, n: int, dtype: str, vectors: bool) -> float:
    """From n to n + 1. Both are timed in one way, since a replay leaves out the host's time."""
    pair = [matrix("gaussian", x, batch=batch, dtype=dtype, device="cuda") for x in (n, n + 1)]
    before, after = (milliseconds(partial(median_ms, budget_ms=20), a, vectors) for a in pair)
    if before < GRAPH_BELOW_MS:
        before, after = (milliseconds(replayed_ms, a, vectors) for a in pair)
    return after / before


def milliseconds(timer: Callable, a: Array, vectors: bool) -> float:
    """Eigenvalues alone are checked with the vectors of a second solve."""
    ms, solution = timer(partial(stedc.syevd, a, vectors=vectors))
    w, v, _ = solution.check()
    v = v if vectors else stedc.syevd(a).v
    require_accurate(worst_ratios(a, w, v), f"{a.shape} in {a.dtype}")
    return ms


if __name__ == "__main__":
    print(runtime().device().name, end="\n\n")
    print("| batch | dtype | vectors | thresholds | largest rises |\n|--:|---|---|--:|---|")
    cupy.cuda.Stream(non_blocking=True).use()
    for batch, last in LARGEST_ORDERS.items():
        for dtype in DTYPES:
            orders = thresholds(
                lambda n, batch=batch: (batch, n, n), dtype, last, stedc.stock_stages("cuda")
            )
            for vectors in True, False:
                rises = sorted(((rise(batch, n, dtype, vectors), n) for n in orders), reverse=True)
                worst = ", ".join(f"{x:.2f} after {n}" for x, n in rises[:3])
                print(f"| {batch:,} | {dtype} | {vectors} | {len(orders)} | {worst} |", flush=True)
