"""Do the Dask paths scale: over workers, beyond memory, and to a graph for a huge matrix?

This needs two idle cores and no GPU.
"""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import dask
import dask.array as da
import numpy as np
from distributed import Client, LocalCluster, wait

import stedc
from experiments.harness.accuracy import require_accurate, worst_ratios
from experiments.harness.task_sizes import TaskSizes
from stedc.reference import matrix

WORKER_BYTES = 400_000_000


def cluster_of(workers: int, **options: Any) -> LocalCluster:
    """Dask gives the BLAS of each worker process one thread."""
    return LocalCluster(
        n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, **options
    )


def gaussian(batch: int, n: int, chunk: int) -> da.Array:
    g = da.random.default_rng(0).standard_normal((batch, n, n), chunks=(chunk, n, n))
    return g + g.swapaxes(1, 2)


def timed(call: Callable[[], Any]) -> tuple[float, Any]:
    began = time.perf_counter()
    result = call()
    return time.perf_counter() - began, result


def check(a: da.Array, w: da.Array, v: da.Array) -> None:
    def worst(a: np.ndarray, w: np.ndarray, v: np.ndarray) -> np.ndarray:
        return worst_ratios(a, w, v, np.linalg.eigvalsh(a))

    found = da.apply_gufunc(worst, "(i,j),(k),(i,k)->()", a, w, v, output_dtypes=float).max()
    require_accurate(found.compute(), a.shape)


def batch_seconds(workers: int) -> float:
    with cluster_of(workers) as cluster, Client(cluster):
        a, times = gaussian(2048, 64, 64).persist(), []
        wait(a)
        for _ in range(4):  # the first loads the package in each worker
            seconds, (w, v) = timed(lambda: _persisted(stedc.linalg.eigh(a)))
            times.append(seconds)
            check(a, w, v)
            del w, v
            time.sleep(1)  # for the scheduler to forget the results, which it would reuse
    return median(times[1:])


def _persisted(arrays: tuple) -> tuple:
    wait(arrays := dask.persist(*arrays))
    return arrays


def streaming() -> str:
    with (
        tempfile.TemporaryDirectory() as folder,
        cluster_of(2, memory_limit=WORKER_BYTES) as cluster,
        Client(cluster) as client,
    ):
        source, *targets = (Path(folder, f"{name}.zarr") for name in "awv")
        gaussian(500_000, 16, 2000).to_zarr(source)
        a, workers = da.from_zarr(source), set(client.nthreads())
        stores = [
            x.to_zarr(y, compute=False) for x, y in zip(stedc.linalg.eigh(a), targets, strict=True)
        ]
        seconds, _ = timed(lambda: dask.compute(*stores))
        if set(client.nthreads()) != workers:
            raise MemoryError("a worker was restarted")
        check(a, *map(da.from_zarr, targets))
    return (
        f"{a.nbytes / 1e6:.0f} MB through 2 workers of {WORKER_BYTES / 1e6:.0f} MB: {seconds:.0f} s"
    )


def largest_task(n: int, tile: int) -> str:
    a = matrix("gaussian", n)
    lazy = stedc.linalg.eigh(da.from_array(a, chunks=tile))
    with TaskSizes() as sizes:
        seconds, (w, v) = timed(lambda: dask.compute(*lazy, scheduler="synchronous"))
    check(*(da.from_array(x, chunks=-1) for x in (a, w, v)))
    # The last tasks gather the results for the caller.
    key = max((x for x in sizes.touched if "finalize" not in str(x)), key=sizes.touched.__getitem__)
    share = sizes.touched[key] / a.nbytes
    return (
        f"n = {n} in tiles of {tile}: {share:.2f} of the matrix in {key}; solved in {seconds:.0f} s"
    )


def graph_building(n: int, tile: int) -> str:
    a = da.random.default_rng(0).standard_normal((n, n), chunks=tile)
    built, lazy = timed(lambda: stedc.linalg.eigh(a))
    optimized, (_, v) = timed(lambda: dask.optimize(*lazy))
    tasks = f"n = {n} in tiles of {tile}: {len(v.dask):,} tasks"
    return f"{tasks} in {built:.1f} s, optimised in {optimized:.1f} s"


if __name__ == "__main__":
    one, two = batch_seconds(1), batch_seconds(2)
    print(
        f"2048 × 64 on one worker {one:.2f} s, on two {two:.2f} s: {one / two:.2f} times",
        flush=True,
    )
    print("Zarr to Zarr,", streaming(), flush=True)
    print("largest task,", largest_task(4096, 512), flush=True)
    print("graph,", graph_building(131_072, 8192))
