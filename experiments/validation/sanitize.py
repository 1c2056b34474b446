"""Does compute-sanitizer object to any kernel? It must be on the PATH.

Every kernel runs in every dtype, and in every layout of the routes' tables. Each array has an
allocation of its own, since a pool or a packed workspace would hide a stray access.
"""

import argparse
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from experiments.harness.launches import (
    kernels_of,
    run_definite_solvers,
    run_given_function,
    run_padding,
    run_rank_one,
    run_singular_functions,
)
from experiments.harness.results import result_path
from stedc import pipeline
from stedc.arrays import real_dtype
from stedc.calculus.matrix_function import MatrixFunction
from stedc.calculus.scalars import Power
from stedc.gpu import runtime
from stedc.gpu.device import PORTABLE_CLUSTER
from stedc.gpu.operations import Kernel
from stedc.kernels.calculus import (
    eigenpairs,
    entrywise,
    large_eigenpairs,
    large_function,
    small_function,
)
from stedc.kernels.common import split
from stedc.kernels.common.products import gemm_in_runs
from stedc.kernels.launch import queue
from stedc.kernels.launch.tracing import TracedArray
from stedc.kernels.scaling import scale
from stedc.kernels.shapes import BandPanel
from stedc.kernels.small.solve import FULL_UP_TO
from stedc.kernels.stages import cuda_stages
from stedc.kernels.tridiag.one_stage import bidiagonal
from stedc.kernels.tridiag.one_stage.chunks import reflect_chunks
from stedc.kernels.tridiag.one_stage.direct import reflect_columns
from stedc.kernels.tridiag.one_stage.reduction import reduce_link
from stedc.kernels.tridiag.one_stage.work import new_reduction_work
from stedc.kernels.tridiag.slabs import factor_blocks, reflect_slabs
from stedc.kernels.tridiag.two_stage.band import factor_rows
from stedc.kernels.tridiag.two_stage.chase import chase_sweeps
from stedc.kernels.tridiag.two_stage.trailing import Trailing
from stedc.kernels.tuning import chains, forcing, routes
from stedc.kernels.tuning.h100 import H100
from stedc.kernels.tuning.layouts import AnyTeam, HeldSlab, Slab, SplitSlab, Tile
from stedc.kernels.tuning.tuning import Tuning
from stedc.records import Array
from stedc.reference import matrix
from stedc.svd_pipeline import WantedTriplets, solve_svd
from stedc.svd_tree import solve_bidiagonal
from stedc.tridiag.two_stage.band import band_of

TOOLS = {
    "racecheck": [],  # by far the slowest
    "memcheck": [
        "--report-api-errors",
        "no",
    ],  # cuda.bindings asks for functions that may not exist
    "initcheck": [],
    "synccheck": ["--num-cuda-barriers", "4096"],
}
FAMILIES = ("gaussian", "rotated_glued_wilkinson")  # little deflates, and much does
ORDERS = (12, 16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512)


def cases(
    dtype: np.dtype, stock: Tuning, place: Callable[[np.ndarray], Array]
) -> Iterator[partial]:
    """Calls that run the stages directly, on arrays that `place` has put on the device."""
    size, device = dtype.itemsize, stock.device

    def build(n: int, batch: int = 2) -> Array:
        return place(np.stack([matrix(name, n, dtype=dtype) for name in FAMILIES[:batch]]))

    def ones(batch: int, n: int) -> Array:
        return place(np.ones((batch, n, 5), dtype.char.lower()))

    def dense(
        tuning: Tuning, n: int, vectors: bool = True, lower: bool = True, **options: Any
    ) -> Any:
        wanted = pipeline.Wanted(lower, vectors, **options)
        return pipeline.solve_dense(build(n), wanted, cuda_stages(tuning))

    def reflectors(tuning: Tuning, n: int, batch: int = 2) -> Any:
        stages = cuda_stages(tuning)
        return stages.tridiagonalize(stages.scale(build(n, batch), True, False).a, True).q

    def back(tuning: Tuning, n: int, batch: int = 2) -> Any:
        return reflectors(tuning, n, batch).apply(ones(batch, n))

    def reduce(team: AnyTeam, clustered: bool) -> None:
        """Four columns, so that each of two buffers is used again."""
        a = cuda_stages(stock).scale(build(7, 1 if clustered else 2), True, False).a
        reduce_link(new_reduction_work(a), 0, chains.Link(team, clustered, 4), True, stock)

    def bidiagonalize(team: AnyTeam, clustered: bool) -> None:
        """A launch that hands over, and one that finishes."""
        work = bidiagonal.new_bidiagonal_work(build(7, 1 if clustered else 2))
        for start, steps in (0, 4), (4, 3):
            bidiagonal.reduce_link(work, start, chains.Link(team, clustered, steps), stock)

    def reflect(slab: Slab) -> Any:
        q = reflectors(stock, 11)
        return reflect_columns(q.rows, q.tau, ones(2, 11), slab)

    def reflect_held(slab: HeldSlab | SplitSlab, n: int) -> Any:
        """Three chunks or more, so that each of two buffers is used again."""
        rows = np.triu(matrix("uniform", n, batch=1, dtype=dtype), 1) / n
        tau, z = place(rows[:, 0].copy()), place(np.ones((1, n, n), dtype.char.lower()))
        return reflect_chunks(place(rows), tau, z, slab, 1)

    def sorted_rows(tuning: Tuning, n: int, overwrite: bool) -> Any:
        a = place(matrix("leaderboard_dense", n, batch=1, dtype=dtype)[:, ::-1, ::-1].copy())
        return pipeline.solve_dense(a, pipeline.Wanted(overwrite=(overwrite,)), cuda_stages(tuning))

    def restore(n: int) -> Any:
        rows = place(np.arange(n, dtype=np.int32)[None, ::-1].copy())
        return cuda_stages(stock).restore_rows(build(n, 1), rows)

    def reflect_on(tile: Tile) -> None:
        """Two blocks of reflectors, in rows that are not aligned."""
        n = Tile.rows(dtype) + 3
        q = reflectors(stock, n, 1)
        rows = q.rows[:, :-1]
        reflect_slabs(rows, factor_blocks(rows, q.tau), place(np.ones((1, n, 5), dtype)), tile)

    def split_product(form: str, adds: bool, n: int) -> None:
        split.multiply(build(n, 1), build(n, 1), build(n, 1), form, -1, adds)

    def long_product(terms: int) -> None:
        a = place(np.ones((1, 3, terms), dtype))
        gemm_in_runs(a, a, queue.empty((1, 3, 3), dtype), 100, "NC", tuning=stock)

    def definite(n: int, tuning: Tuning | None = None) -> Any:
        stages = cuda_stages(tuning or forcing.short_dataflow(stock))
        b = place(np.eye(n, dtype=dtype) * n + matrix("uniform", n, batch=2, dtype=dtype) / 2)
        return run_definite_solvers(build(n), b, stages)

    def banded(tuning: Tuning, n: int) -> Any:
        band = place(band_of(matrix("uniform", n, batch=1, dtype=dtype), 64))
        band = scale.times_power_of_two(cuda_stages(tuning).scale_band(band).a, -1)
        return chase_sweeps(chase_sweeps(band, 9, True, tuning)[1], 3, False, tuning)

    def panel(tuning: Tuning, run: int, columns: int) -> Any:
        """Column by column, with `run` columns to a block."""
        rows = np.random.default_rng(0).uniform(-0.5, 0.5, (1, 64, 64 + columns)).astype(dtype)
        own = replace(tuning, band_panel_runs={size: (run,)}, gram_panels_from=forcing.ANY)
        return factor_rows(place(rows), own)

    def trailing(n: int) -> None:
        products, v = Trailing(build(n, 1), forcing.split_products(stock)), build(n, 1)[:, :64]
        products.multiply(v, queue.empty(v.shape, dtype))
        products.update(v, v)

    def derivatives(n: int) -> None:
        function, grad = MatrixFunction(Power(0.5), shift=100.0), build(n)
        w, v, info = dense(stock, n)
        eigenpairs.gradient(w, v, w, grad)
        eigenpairs.gradient(w, v, w, None)
        found = small_function.compose(grad, w, v, info, function)
        small_function.gradient(w, v, found.highest, grad, function)

    def large_derivatives(tuning: Tuning, n: int) -> None:
        function, grad = MatrixFunction(Power(0.5), shift=100.0), build(n, 1)
        w, v, info = pipeline.solve_dense(grad, pipeline.Wanted(), cuda_stages(stock))
        large_eigenpairs.gradient(w, v, w, grad)
        large_eigenpairs.gradient(w, v, w, None)
        found = large_function.compose(grad, w, v, info, function, tuning)
        large_function.gradient(w, v, found.highest, grad.swapaxes(1, 2), function, tuning)

    def given_function(n: int) -> None:
        run_given_function(build(n), cuda_stages(stock))

    def singular_functions(m: int, n: int) -> None:
        run_singular_functions(build(max(m, n))[:, :m, :n], cuda_stages(stock))

    def measure_long_columns() -> None:
        entrywise.column_norms(entrywise.View(place(np.ones((1, 1100, 2), dtype))))

    def padded(orders: list[int], lower: bool) -> None:
        run_padding(build(max(orders), 1), orders, lower, cuda_stages(stock))

    def svd(tuning: Tuning, m: int, n: int, **options: Any) -> Any:
        a = build(max(m, n))[:, :m, :n]
        return solve_svd(a, WantedTriplets(**options), cuda_stages(forcing.in_stages(tuning)))

    def rank_one(n: int) -> Any:
        return run_rank_one(build(n), cuda_stages(stock))

    def small_svd(m: int, n: int) -> Any:
        a = build(max(m, n))[:, :m, :n]
        return cuda_stages(stock).fused.whole_svd(a, WantedTriplets(full=True))

    def limited(tuning: Tuning, **limits: Any) -> Tuning:
        return forcing.within(tuning, device._replace(**limits))

    for order, vectors in product(stock.warp_lanes[size], (True, False)):
        for n in {order, order - 1} if order <= FULL_UP_TO else {order - 1}:
            yield partial(dense, forcing.in_warps(stock), n, vectors)
    for order, vectors in product(stock.quick_warp_lanes, (True, False)):
        yield partial(dense, stock, order - 1, vectors)
    for shape in (2, 2), (2, 3), (4, 3), (7, 7), (5, 13), (19, 18), (3, 70):
        yield partial(small_svd, *shape)
    for n in 27, 50:
        yield partial(dense, stock, n)
    for layout in stock.climbers.get(dtype.char, ()):
        yield partial(dense, forcing.climbed(stock), layout.size - layout.leaves - 1)
    in_passes = replace(forcing.in_stages(stock), prepared_up_to=0)
    yield partial(dense, in_passes, 35)
    for tuning in stock, forcing.in_stages(stock), in_passes:
        yield partial(sorted_rows, tuning, 35, False)
    yield partial(sorted_rows, in_passes, 35, True)
    yield partial(restore, 35)
    for slab, n in product(stock.held_slabs.get(dtype.char, ()), (67, 68)):
        if routes.held_slab(10_000, slab.height, slab.height, dtype, stock):
            yield partial(reflect_held, slab, n)
    for way in chains.fitting_teams(size, stock):
        yield partial(reduce, *way)
    ways = chains.fitting_teams(size, chains.for_bidiagonal(stock))
    for team, clustered in ways:  # a small cluster is never taken as a grid
        if clustered or team.blocks > PORTABLE_CLUSTER or (team, True) not in ways:
            yield partial(bidiagonalize, team, clustered)
    for tile in stock.reflector_tiles[real_dtype(dtype).itemsize]:
        if routes.reflector_tile(10_000, 256, 256, dtype, stock):
            yield partial(reflect_on, tile)
    for form, adds, n in product(("NN", "CN", "NC", "CC"), (False, True), (67, 68)):
        if routes.splits_product((10_000, 256, 256), 256, dtype, stock):
            yield partial(split_product, form, adds, n)
    untiled = replace(stock, tiles_up_to=forcing.everywhere(0))
    slabs = (routes.column_slab(b, n, n, dtype, untiled) for b, n in product((1, 10_000), ORDERS))
    for slab in filter(None, dict.fromkeys(slabs)):
        yield partial(reflect, slab)
    yield partial(back, forcing.blocked_reflectors(stock), 11)
    yield partial(back, forcing.formed_q(stock), 11)
    yield partial(long_product, 403)
    if dtype.kind == "f":
        yield partial(_sturm, cuda_stages(stock), place(np.ones((2, 70), dtype)))
        yield from _tree_cases(stock, size, lambda n: place(np.ones((1, n), dtype)))
    yield partial(dense, stock, 37, subset=(3, 9))
    yield partial(dense, stock, 7, subset=(3, 5), lower=False)
    yield partial(dense, stock, 67, lower=False, overwrite=(True,))
    yield partial(dense, limited(stock, multiprocessors=1), 70)
    yield partial(dense, limited(forcing.panels(stock), multiprocessors=6), 67)
    yield partial(dense, forcing.two_stages(stock), 69)
    yield partial(dense, forcing.two_stages(stock), 70)
    yield partial(dense, forcing.split_products(stock), 67)
    for change in forcing.tree_last, forcing.tree_last_after_chase:
        yield partial(dense, change(stock), 79)
    yield partial(back, replace(forcing.two_stages(stock), double_block_from={size: 0}), 67, 1)
    yield partial(back, forcing.two_stages(stock), 165, 1)  # with a held update
    runs, widest = stock.band_panel_runs[size], BandPanel.run(size)
    for run, blocks in product(sorted({*runs, widest}), (1, 2, 4, 8, 16)):
        if blocks <= device.largest_cluster:  # in a block, or in a cluster
            yield partial(panel, stock, run, blocks // 2 * run + 3)
    for run, blocks in product(runs, (2, 16)):  # in a grid, which holds some columns or all
        grid = limited(stock, multiprocessors=blocks, largest_cluster=1)
        yield partial(panel, grid, run, 2 * widest + 3)
    for n in 131, 132, 260:
        yield partial(trailing, n)
    # Blocks that share a multiprocessor, and more positions than blocks.
    for multiprocessors, n in (1, 100), (1, 270), (3, 200):
        yield partial(banded, limited(stock, multiprocessors=multiprocessors), n)
    for n in 7, 12, 20, 40, 99:
        yield partial(definite, n)
    yield partial(definite, 135, stock)  # tiles that wait for tiles of both kinds
    yield partial(rank_one, 37)
    yield partial(svd, stock, 37, 37, subset=(3, 9))
    yield partial(svd, stock, 35, 47, full=True)
    yield partial(svd, stock, 300, 3, vectors=False)
    yield partial(svd, stock, 100, 70)
    yield partial(svd, forcing.split_products(stock), 150, 70)  # Gram matrices, and a thin Q
    yield partial(svd, stock, 300, 20)
    yield partial(svd, forcing.two_stages(stock), 69, 69)
    yield partial(svd, limited(forcing.two_stages(stock), multiprocessors=2), 69, 69)
    for n in 7, 27, 32:  # a block that is partly filled, one with spare threads, and a full one
        yield partial(derivatives, n)
    yield partial(given_function, 13)
    for shape in (3, 3), (35, 3), (13, 15):
        yield partial(singular_functions, *shape)
    yield partial(measure_long_columns)
    yield partial(large_derivatives, stock, 67)
    yield partial(large_derivatives, limited(forcing.split_products(stock), multiprocessors=1), 131)
    yield partial(padded, [2, 7, 5] * 27, True)  # more than one launch's table
    yield partial(padded, [50, 27], False)


def _sturm(stages: Any, ones: Array) -> None:
    sturm, (d, e) = (
        stages.fused.sturm,
        pipeline.one_leaf(ones, ones.reshape(-1)[:138].reshape(2, 69), stages)[:2],
    )
    wide, _ = sturm.bisect(d, e, range(5, 69))
    sturm.count_up_to(d, e, wide)
    sturm.twisted_vectors(d, e, wide)
    pipeline.solve_tridiagonal(
        d, e.reshape(-1)[:138].reshape(2, 69), pipeline.Wanted(tails=True), stages
    )


def _tree_cases(stock: Tuning, itemsize: int, ones: Callable[[int], Array]) -> Iterator[partial]:
    def tree(tuning: Tuning, n: int, leaf_size: int = 16) -> None:
        stages = cuda_stages(tuning)
        torn = stages.tear(ones(n), ones(n - 1), leaf_size)
        pipeline.climb_tree(torn, n, pipeline.Wanted(), stages)
        own = stages if leaf_size == stages.leaf_size else replace(stages, leaf_size=leaf_size)
        solve_bidiagonal(ones(n), ones(n - 1), True, None, own)

    no_shared = stock.device._replace(shared_bytes=0)  # deflation's sets go to global memory
    for tuning in stock, replace(forcing.as_full_batch(stock), skipping_from=forcing.ANY):
        yield partial(tree, tuning, 257)  # fused merges of every size
        yield partial(tree, forcing.staged_merges(tuning), 37, 32)
    for tile, merges in product(stock.merge_tiles[itemsize], (0, forcing.ANY)):
        tiled = replace(forcing.on_tiles(stock), merge_tiles={itemsize: {tile: 0}})
        yield partial(tree, replace(tiled, few_merges_per_sm=merges), 511)
    for tile in stock.merge_tiles[itemsize]:
        yield partial(
            tree, replace(forcing.fast_merges(stock), merge_tiles={itemsize: {tile: 0}}), 159
        )
    yield partial(tree, forcing.within(forcing.staged_merges(stock), no_shared), 37)
    yield partial(tree, replace(forcing.staged_merges(stock), roots_per_sm={4: forcing.ANY}), 37)


def launched(stock: Tuning) -> set[Kernel]:
    """The kernels of all cases, found without running them."""
    return {kernel for call in _traced_cases(stock) for kernel in kernels_of(call)}


def _traced_cases(stock: Tuning) -> list[partial]:
    return _every_case(stock, lambda x: TracedArray.new(x.shape, x.dtype))


def _every_case(stock: Tuning, place: Callable[[np.ndarray], Array]) -> list[partial]:
    return [case for dtype in "fdFD" for case in cases(np.dtype(dtype), stock, place)]


def chosen_cases(pattern: str | None) -> list[int]:
    """All their numbers, or enough of them to launch each specialisation that matches."""
    calls = _traced_cases(H100)
    if pattern is None:
        return list(range(len(calls)))
    numbers, covered = [], set[Kernel]()
    for number, call in enumerate(calls):
        own = {x for x in kernels_of(call) if re.search(pattern, x.expression)}
        if own - covered:
            numbers.append(number)
            covered |= own
    return numbers


def run_cases(numbers: list[int]) -> set[Kernel]:
    calls, traced = _every_case(H100, runtime().to_device), _traced_cases(H100)
    for number in numbers:
        name = calls[number].func.__name__
        print(f"case {number}, after {time.process_time():.0f} s: {name}", flush=True)
        calls[number]()
        runtime().synchronize()
    return {kernel for number in numbers for kernel in kernels_of(traced[number])}


def sanitize(tool: str | None, share: int, numbers: list[int]) -> tuple[bool, set[str]]:
    """Whether those cases are clean, and their kernels. No tool just fills the cache of kernels."""
    command = [sys.executable, "-m", __spec__.name, "--cases", *map(str, numbers)]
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
    parser.add_argument("--kernels", help="a regular expression: only the kernels that match it")
    parser.add_argument("--processes", type=int, default=min(16, os.cpu_count() or 1))
    parser.add_argument("--cases", type=int, nargs="+", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.cases:
        import cupy

        cupy.cuda.set_allocator(None)
        print(*(f"ran {kernel.expression}" for kernel in run_cases(options.cases)), sep="\n")
        raise SystemExit
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    if not (numbers := chosen_cases(options.kernels)):
        parser.error(f"no kernel matches {options.kernels!r}")
    shares = [(i, numbers[i :: options.processes]) for i in range(options.processes)]
    shares = shares[: len(numbers)]
    with ThreadPoolExecutor(options.processes) as threads:
        list(threads.map(lambda share: sanitize(None, *share), shares))
        runs = {x: [threads.submit(sanitize, x, *y) for y in shares] for x in options.tools}
    failed = False
    for tool, futures in runs.items():
        clean, kernels = zip(*(future.result() for future in futures), strict=True)
        ran, failed = set().union(*kernels), failed or not all(clean)
        names = {expression.partition("<")[0] for expression in ran}
        verdict = "clean" if all(clean) else "NOT CLEAN"
        print(f"{tool}: {verdict}, on {len(ran)} specialisations of {len(names)} kernels")
    raise SystemExit(failed)
