"""What does Dask cost on one GPU, beside the direct call on the same CuPy data?

Inputs start in device memory, and results end there. A time is the wall clock from the call, graph
included, until the GPU is idle. The cluster needs dask-cuda.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from statistics import median
from typing import Any

import cupy
import dask
import dask.array as da
import numpy as np
from distributed import Client, wait

import stedc
from stedc.kernels import runtime
from stedc.records import Array
from stedc.reference import matrix, ratios

# The shape of the whole, the length of a chunk, and the dtype.
CASES = [
    ((5120, 512, 512), 640, "float32"),
    ((1_048_576, 32, 32), 131_072, "float32"),
    ((32_768, 128, 128), 4096, "float64"),
    ((16_384, 16_384), 4096, "float64"),
    ((16_384, 16_384), 2048, "float64"),
    ((16_384, 16_384), 4096, "float32"),
]
RUNS, SAMPLE = 3, 64

Everywhere = Callable[[Callable[[], Any]], Any]  # calls a function wherever tasks run


def gaussian(shape: tuple[int, ...], dtype: str) -> Array:
    return matrix("gaussian", shape[-1], batch=(*shape[:-2], None)[0], dtype=dtype, device="cuda")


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


def worst_ratio(a: Array, w: Array, v: Array, expected: np.ndarray) -> float:
    errors = ratios.residual(a, w, v), ratios.orthogonality(v), ratios.eigenvalue_error(w, expected)
    return max(float(x.max()) for x in errors)


def sample(x: Array, batched: bool) -> Array:
    return x[:: len(x) // SAMPLE] if batched else x


def direct(shape: tuple[int, ...], dtype: str) -> tuple[float, np.ndarray]:
    a = gaussian(shape, dtype)
    taken, (w, _) = seconds(lambda: stedc.linalg.eigh(a), runtime.synchronize)
    return taken, sample(w, a.ndim > 2).get()


def on_dask(case: tuple, expected: np.ndarray, everywhere: Everywhere) -> float:
    shape, chunk, dtype = case
    batched = len(shape) > 2

    def persisted(*arrays: da.Array) -> tuple:
        arrays = dask.persist(*arrays)
        return arrays if everywhere is _here else (wait(arrays), arrays)[1]

    whole = dask.delayed(gaussian)(shape, dtype)
    a = da.from_delayed(whole, shape, meta=cupy.empty((0,) * len(shape), dtype))
    a = a.rechunk({0: chunk} if batched else chunk, method="tasks")
    (a,) = persisted(a.map_blocks(cupy.ascontiguousarray, meta=a._meta))
    taken, (w, v) = seconds(
        lambda: persisted(*stedc.linalg.eigh(a)), lambda: everywhere(runtime.synchronize)
    )
    parts = (sample(x, batched) for x in (a, w, v))
    if not dask.delayed(worst_ratio)(*parts, expected).compute() <= ratios.LIMIT:
        raise ArithmeticError(f"{case} is not solved accurately")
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
    print(f"{runtime.device().name}, CuPy {cupy.__version__}, Dask {dask.__version__}\n")
    directly = {(shape, dtype): direct(shape, dtype) for shape, dtype in {x[::2] for x in CASES}}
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
                base, expected = directly[case[::2]]
                taken = on_dask(case, expected, everywhere)
                cells = name, *map(str, case), f"{base:.3f}", f"{taken:.3f}", f"{taken / base:.2f}"
                print(f"| {' | '.join(cells)} |", flush=True)
