"""By how much does the time rise where one more row brings other kernels?"""

from functools import partial

import cupy

import stedc
from experiments.forcing import thresholds
from experiments.timing import GRAPH_BELOW_MS, median_ms, replayed_ms
from stedc.kernels import runtime
from stedc.reference import matrix, ratios

LARGEST_ORDERS = {1: 4700, 32: 1100, 2048: 260, 131_072: 33}  # by batch


def milliseconds(batch: int, n: int, dtype: str) -> float:
    a = matrix("gaussian", n, batch=batch, dtype=dtype, device="cuda")
    ms, solution = median_ms(partial(stedc.syevd, a), budget_ms=20)
    if ms < GRAPH_BELOW_MS:
        ms, solution = replayed_ms(partial(stedc.syevd, a))
    w, v, _ = solution.check()
    if not all(
        x.max() <= ratios.LIMIT for x in (ratios.residual(a, w, v), ratios.orthogonality(v))
    ):
        raise ArithmeticError(f"{a.shape} in {dtype} is not solved accurately")
    return ms


if __name__ == "__main__":
    print(runtime.device().name, end="\n\n")
    print("| batch | dtype | thresholds | largest rises |\n|--:|---|--:|---|")
    cupy.cuda.Stream(non_blocking=True).use()
    for batch, last in LARGEST_ORDERS.items():
        for dtype in "float32", "float64", "complex64", "complex128":
            orders = thresholds(lambda n, batch=batch: (batch, n, n), dtype, last)
            ms = {n: milliseconds(batch, n, dtype) for n in {*orders, *(n + 1 for n in orders)}}
            rises = sorted(((ms[n + 1] / ms[n], n) for n in orders), reverse=True)
            worst = ", ".join(f"{rise:.2f} after {n}" for rise, n in rises[:3])
            print(f"| {batch:,} | {dtype} | {len(orders)} | {worst} |", flush=True)
