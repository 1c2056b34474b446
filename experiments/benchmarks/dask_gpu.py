"""What does Dask cost on one GPU, beside the direct call on the same CuPy data?

Inputs start in device memory, and results end there. A time is the wall clock from the call, graph
included, until the GPU is idle. The cluster needs dask-cuda.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from statistics import median
from typing import Any

import cupy
import dask
import dask.array as da
import numpy as np
from distributed import Client, wait

import stedc
from experiments.harness.accuracy import require_accurate, worst_ratios
from stedc.gpu import runtime
from stedc.records import Array
from stedc.reference import matrix

# The shape of the whole, the length of a chunk, and the dtype.
CASES = [
    ((12_288, 512, 512), 2048, "float32"),
    ((98_304, 128, 128), 16_384, "float64"),
    ((1_048_576, 32, 32), 262_144, "float32"),
    ((16_384, 16_384), 4096, "float64"),
    ((16_384, 16_384), 2048, "float64"),
]
RUNS, SAMPLE = 3, 64

Everywhere = Callable[[Callable[[], Any]], Any]  # calls a function wherever tasks run


def gaussian(shape: tuple[int, ...], chunk: int, dtype: str) -> da.Array:
    build, meta = (
        partial(matrix, "gaussian", shape[-1], dtype=dtype, device="cuda"),
        cupy.empty(0, dtype),
    )
    if len(shape) == 2:
        a = da.from_delayed(dask.delayed(build)(), shape, meta=meta).rechunk(chunk, method="tasks")
        return a.map_blocks(cupy.ascontiguousarray, meta=a._meta)
    chunks = (dask.delayed(build)(batch=chunk, seed=seed) for seed in range(shape[0] // chunk))
    return da.concatenate([da.from_delayed(x, (chunk, *shape[1:]), meta=meta) for x in chunks])


def seconds(solve: Callable[[], Any], idle: Callable[[], Any]) -> tuple[float, Any]:
    """The median of RUNS calls after a first, and the last result."""
    times, result = [], None
    for _ in range(1 + RUNS):
        del result
        time.sleep(0.3)  # for a scheduler to forget the last result, which it would reuse
        idle()
        began = time.perf_counter()
        result = solve()
        idle()
        times.append(time.perf_counter() - began)
    return median(times[1:]), result


def sample(x: Array, batched: bool) -> Array:
    return x[:: len(x) // SAMPLE] if batched else x


def direct(case: tuple) -> tuple[float, np.ndarray]:
    _release()
    a = gaussian(*case).compute(scheduler="synchronous")
    _release()
    taken, (w, _) = seconds(lambda: stedc.linalg.eigh(a), runtime().synchronize)
    return taken, sample(w, a.ndim > 2).get()


def on_dask(case: tuple, expected: np.ndarray, everywhere: Everywhere) -> float:
    batched = len(case[0]) > 2

    def persisted(*arrays: da.Array) -> tuple:
        arrays = dask.persist(*arrays)
        return arrays if everywhere is _here else (wait(arrays), arrays)[1]

    (a,) = persisted(gaussian(*case))
    everywhere(_release)
    taken, (w, v) = seconds(
        lambda: persisted(*stedc.linalg.eigh(a)), lambda: everywhere(runtime().synchronize)
    )
    parts = (sample(x, batched) for x in (a, w, v))
    require_accurate(dask.delayed(worst_ratios)(*parts, expected).compute(), case)
    return taken


def _here(function: Callable[[], Any]) -> Any:
    return function()


def _release() -> None:
    cupy.get_default_memory_pool().free_all_blocks()


@contextmanager
def in_process() -> Iterator[Everywhere]:
    with dask.config.set(scheduler="synchronous"):
        yield _here


@contextmanager
def on_a_cluster() -> Iterator[Everywhere]:
    from dask_cuda import LocalCUDACluster

    options = {"host": "127.0.0.1", "dashboard_address": None, "device_memory_limit": None}
    with LocalCUDACluster(n_workers=1, **options) as cluster, Client(cluster) as client:
        yield client.run


if __name__ == "__main__":
    print(f"{runtime().device().name}, CuPy {cupy.__version__}, Dask {dask.__version__}\n")
    directly = {case: direct(case) for case in CASES}
    print(
        "| scheduler | shape | chunk | dtype | direct s | Dask s | ratio |",
        "|---|---|--:|---|--:|--:|--:|",
        sep="\n",
    )
    for name, scheduler in ("synchronous", in_process), ("LocalCUDACluster", on_a_cluster):
        _release()
        with scheduler() as everywhere:
            for case in CASES:
                everywhere(_release)
                base, expected = directly[case]
                taken = on_dask(case, expected, everywhere)
                cells = name, *map(str, case), f"{base:.3f}", f"{taken:.3f}", f"{taken / base:.2f}"
                print(f"| {' | '.join(cells)} |", flush=True)
