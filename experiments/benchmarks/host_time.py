"""How long does a small call keep the host busy? Prints microseconds per call."""

from collections.abc import Callable
from functools import partial
from statistics import median
from time import perf_counter

import cupy
import torch

from stedc import Plan, syevd
from stedc.reference import matrix

SHAPES = [(64, 8), (4, 40), (4, 100)]
CALLS, ROUNDS = 20, 100  # few enough calls in a row that the GPU's queue never fills


def host_microseconds(call: Callable[[], object]) -> float:
    times = []
    for _ in range(ROUNDS):
        cupy.cuda.Device().synchronize()
        start = perf_counter()
        for _ in range(CALLS):
            call()
        times.append((perf_counter() - start) / CALLS)
    return 1e6 * median(times)


def main() -> None:
    print("| batch × n, float32 | input | `syevd`, µs | `Plan`, µs |\n|---|---|--:|--:|")
    for batch, n in SHAPES:
        a = matrix("gaussian", n, batch=batch, dtype="float32", device="cuda")
        a = cupy.ascontiguousarray(a)
        for library, x in ("CuPy", a), ("torch", torch.from_dlpack(a)):
            plan = Plan(x.shape, x.dtype).allocate(x)
            direct, planned = (host_microseconds(partial(solve, x)) for solve in (syevd, plan))
            print(f"| {batch} × {n} | {library} | {direct:.1f} | {planned:.1f} |")


if __name__ == "__main__":
    main()
