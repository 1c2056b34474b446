"""Does compute-sanitizer object to any kernel? It must be on the PATH.

Every kernel runs in every dtype, and in every layout of the routes' tables. Each array has an
allocation of its own, since a pool or a packed workspace would hide a stray access.
"""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from experiments.forcing import NOT_IN_ONE_LAUNCH, forced
from experiments.results import result_path
from stedc import pipeline
from stedc.arrays import move
from stedc.kernels import routes, runtime, scaling
from stedc.kernels.band.chase import chase_sweeps
from stedc.kernels.layouts import Group
from stedc.kernels.operations import Kernel
from stedc.reference import matrix
from stedc.stock import stock_stages
from stedc.tridiag.band import band_of

TOOLS = {
    "racecheck": [],  # by far the slowest
    "memcheck": [],
    "initcheck": [],
    "synccheck": ["--num-cuda-barriers", "4096"],
}
FAMILIES = ("gaussian", "rotated_glued_wilkinson")  # little deflates, and much does
ORDERS = (12, 16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512)

Case = tuple[dict[str, Any], partial]  # what is forced, and a call


def cases(dtype: np.dtype) -> Iterator[Case]:
    stages, size, device = stock_stages("cuda"), dtype.itemsize, runtime.device()

    def dense(n: int, vectors: bool = True, **options: Any) -> Any:
        return pipeline.solve_dense(build(n), True, vectors, stages, **options)

    def build(n: int) -> Any:
        return move(np.stack([matrix(name, n, dtype=dtype) for name in FAMILIES]), "cuda")

    def back(n: int, batch: int = 2) -> Any:
        q = stages.tridiagonalize(stages.scale(build(n)[:batch], True, False).a, True).q
        return q.apply(move(np.ones((batch, n, 5), dtype.char.lower()), "cuda"))

    def definite(n: int) -> Any:
        b = move(np.eye(n, dtype=dtype)[None] * n + matrix("uniform", n, dtype=dtype) / 2, "cuda")
        pipeline.solve_linear(b, build(n)[:1], True, 0.0, stages)
        return pipeline.solve_pencil(build(n), b, True, True, 1, stages, tolerance=(0.0, 0.0))

    def banded(n: int) -> Any:
        band = move(band_of(matrix("uniform", n, batch=1, dtype=dtype), 64), "cuda")
        _, rest = chase_sweeps(scaling.times_power_of_two(stages.scale_band(band).a, -1), 9, True)
        return chase_sweeps(rest, 3, False)

    for group, vectors in product(routes.WARP_GROUPS[size], (True, False)):
        yield {"block_group": None, "warp_group": group}, partial(dense, group.size - 1, vectors)
    for n in 21, 50:
        yield {}, partial(dense, n)
    for team in dict.fromkeys(routes.FULL_TEAMS[size] + routes.QUICK_TEAMS[size]):
        for clustered in {False, 1 < team.blocks <= device.largest_cluster}:
            if team.blocks <= device.multiprocessors:
                chain = [routes.Link(team, clustered, 4)]  # each of two buffers is used again
                yield {"resident_chain": chain}, partial(back, 5, 1 if clustered else 2)
    slabs = (routes.column_slab(b, n, n, size, device) for b, n in product((1, 10_000), ORDERS))
    for slab in dict.fromkeys([None, *slabs]):
        yield {"column_slab": slab}, partial(back, 11)
    if dtype.kind == "f":
        for lanes, leaf in (1, (16, 4)), (4, (16, 16)), (4, (32, 16)), (32, (32, 32)):
            staged = {"merge_group": None, "lanes_per_root": lanes, "leaf_group": Group(*leaf)}
            yield NOT_IN_ONE_LAUNCH | staged, partial(dense, 37)
        for group in map(Group._make, [*product((32, 64, 128, 256), (1, 4)), (512, 1)]):
            yield (
                NOT_IN_ONE_LAUNCH | {"merge_group": group},
                partial(dense, min(group.size, 40) - 1),
            )
    yield {}, partial(dense, 37, subset=(3, 9))
    yield {"multiprocessors": 1}, partial(dense, 70)
    yield {"largest_resident": 32, "multiprocessors": 6}, partial(dense, 67)
    yield {"takes_two_stages": True}, partial(dense, 69)
    yield {"takes_two_stages": True}, partial(back, 165, 1)  # two blocks share a panel
    yield {"multiprocessors": 1, "shared_bytes": 60 << 10}, partial(banded, 140)
    for n in 8, 40:
        yield {}, partial(definite, n)


def run_share(share: int, shares: int) -> set[Kernel]:
    launched: set[Kernel] = set()
    every = [case for dtype in "fdFD" for case in cases(np.dtype(dtype))]
    for number, (choices, call) in list(enumerate(every))[share::shares]:
        print(f"case {number}: {call.func.__name__}{call.args} {choices}", flush=True)
        with forced(choices) as kernels:
            call()
        runtime.synchronize()
        launched |= kernels
    return launched


def sanitize(tool: str | None, share: int, shares: int) -> tuple[bool, set[str]]:
    """Whether that share is clean, and its kernels. No tool just fills the cache of kernels."""
    command = [sys.executable, "-m", __spec__.name, "--share", str(share), str(shares)]
    if tool:
        command[:0] = "compute-sanitizer", "--tool", tool, "--error-exitcode", "1", *TOOLS[tool]
    log, began = result_path(f"{tool or 'compile'}-{share}.log"), time.monotonic()
    with log.open("w", encoding="utf-8") as file:
        status = subprocess.run(command, stdout=file, stderr=subprocess.STDOUT).returncode
    lines = log.read_text(encoding="utf-8").splitlines()
    if tool or status:
        print(f"{log}, {time.monotonic() - began:.0f} s: {lines[-1]}", flush=True)
    return status == 0, {x.removeprefix("ran ") for x in lines if x.startswith("ran ")}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tools", nargs="+", choices=TOOLS, default=list(TOOLS))
    parser.add_argument("--share", type=int, nargs=2, help=argparse.SUPPRESS)
    options, processes = parser.parse_args(), min(16, os.cpu_count() or 1)
    if options.share:
        import cupy

        cupy.cuda.set_allocator(None)
        print(*(f"ran {kernel.expression}" for kernel in run_share(*options.share)), sep="\n")
        raise SystemExit
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    with ThreadPoolExecutor(processes) as threads:
        list(threads.map(partial(sanitize, None, shares=processes), range(processes)))
        runs = {
            x: [threads.submit(sanitize, x, i, processes) for i in range(processes)]
            for x in options.tools
        }
    failed = False
    for tool, futures in runs.items():
        clean, kernels = zip(*(future.result() for future in futures), strict=True)
        ran, failed = set().union(*kernels), failed or not all(clean)
        names = {expression.partition("<")[0] for expression in ran}
        verdict = "clean" if all(clean) else "NOT CLEAN"
        print(f"{tool}: {verdict}, on {len(ran)} specialisations of {len(names)} kernels")
    raise SystemExit(failed)
