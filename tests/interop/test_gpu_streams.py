"""Streams, graphs and threads, which only a real GPU has."""

import gc
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from threading import Barrier

import numpy as np
import pytest

from experiments.harness.launches import kernels_of
from stedc import Plan, linalg, pipeline, syevd
from stedc.kernels.launch.tracing import TracedArray
from stedc.pipeline import Wanted
from tests.support.cards import SM_90
from tests.support.checks import assert_contract, assert_same_bits
from tests.support.routes import tuned

ROUTES = {
    "warp": (3000, 8, "float32", None),
    "block": (4, 40, "float32", None),
    "staged": (4, 100, "float32", None),
    "climbed": (300, 90, "float32", None),
    "cluster": (2, 300, "float32", None),
    "grid": (1, 1100, "float32", None),
    "held": (300, 200, "float32", None),
    "tiles": (20, 800, "float32", None),
    "triangle-cluster": (70, 400, "float32", None),
    "triangle-grid": (8, 1100, "float32", None),
    "panel": (1, 4200, "float32", None),
    "two-stage": (1, 3700, "float64", None),
    "subset": (2, 300, "float32", (5, 40)),
}
each_route = pytest.mark.parametrize(("batch", "n", "dtype", "subset"), ROUTES.values(), ids=ROUTES)
DELAY = 200_000_000  # clock cycles


@lru_cache(maxsize=len(ROUTES))
def inputs(batch, n, dtype):
    """Host matrices where little deflates, and where nearly everything does."""
    g = np.random.default_rng(n).standard_normal((batch, n, n), dtype)
    return g + g.mT, np.eye(n, dtype=dtype) + g[:, :, :1] * g[:, None, :, 0]


def assert_same_tensors(found, expected):
    for x, y in zip(found, expected, strict=True):
        assert_same_bits(x.cpu().numpy(), y.cpu().numpy())


def test_each_shape_reaches_the_route_that_it_is_named_for():
    kernels = {
        "warp": "solve_in_warp",
        "block": "solve_in_block",
        "staged": "reduce_in_lanes",
        "climbed": "climb_and_transform",
        "cluster": "reduce_in_cluster",
        "grid": "reduce_in_grid",
        "held": "reflect_split_chunks",
        "tiles": "reflect_slabs",
        "triangle-cluster": "reduce_triangle_in_cluster",
        "triangle-grid": "reduce_triangle_in_grid",
        "panel": "reduce_panel",
        "two-stage": "chase",
        "subset": "update_vectors",
    }
    for name, (batch, n, dtype, subset) in ROUTES.items():
        a = TracedArray.new((batch, n, n), dtype)
        launched = kernels_of(pipeline.solve_dense, a, Wanted(subset=subset), tuned(card=SM_90))
        assert kernels[name] in {kernel.name for kernel in launched}, name


@each_route
def test_a_cupy_graph_replays_the_eager_bits(cupy, batch, n, dtype, subset):
    cases, stream = inputs(batch, n, dtype), cupy.cuda.Stream(non_blocking=True)
    with stream:
        a = cupy.zeros((batch, n, n), dtype)
        plan = Plan(a.shape, dtype, subset_by_index=subset).allocate(a)
        # In this mode, allocating or waiting is an error.
        stream.begin_capture(cupy.cuda.runtime.streamCaptureModeGlobal)
        try:
            with cupy.cuda.using_allocator(lambda size: pytest.fail(f"allocated {size} bytes")):
                found = plan(a)
        finally:
            graph = stream.end_capture()
        for case in cases:
            a[...] = cupy.asarray(case)
            graph.launch(stream)
            for x, y in zip(found, syevd(a, subset_by_index=subset).check(), strict=True):
                assert_same_bits(x, y)


@each_route
def test_a_torch_graph_replays_the_eager_bits(gpu, torch, batch, n, dtype, subset):
    """A plan, and a plain call, whose memory comes from the graph's own pool."""
    a = torch.zeros((batch, n, n), dtype=getattr(torch, dtype), device=gpu)
    plan = Plan(a.shape, a.dtype, subset_by_index=subset).allocate(a)
    syevd(a, subset_by_index=subset)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        planned, plain = plan(a), syevd(a, subset_by_index=subset)
    for case in inputs(batch, n, dtype):
        a.copy_(torch.from_numpy(case))
        graph.replay()
        expected = syevd(a, subset_by_index=subset).check()
        assert_same_tensors(planned, expected)
        assert_same_tensors(plain, expected)


@each_route
def test_torch_on_a_side_stream_follows_a_late_producer(gpu, torch, batch, n, dtype, subset):
    source = torch.tensor(inputs(batch, n, dtype)[0], device=gpu)
    expected = syevd(source, subset_by_index=subset).check()
    a, stream = torch.full_like(source, torch.nan), torch.cuda.Stream()
    plan = Plan(a.shape, a.dtype, subset_by_index=subset).allocate(a)
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        torch.cuda._sleep(DELAY)
        a.copy_(source)
        results = syevd(a, subset_by_index=subset), plan(a)
        copies = [[x.clone() for x in found] for found in results]
        a.fill_(torch.nan)
    stream.synchronize()
    for found in copies:
        assert_same_tensors(found, expected)


def test_linalg_on_a_side_stream_follows_a_late_producer(gpu, torch):
    case = inputs(4, 100, "float32")[0]
    source = torch.tensor(case, device=gpu)
    a = torch.full_like(source, torch.nan)
    linalg.eigh(source)
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(DELAY)
        w, v = linalg.eigh(a.copy_(source))
        assert_contract(case, w.cpu().numpy(), v.cpu().numpy())


def test_tensors_take_their_memory_from_torch_and_give_it_back(cupy, torch):
    a = torch.tensor(inputs(2, 300, "float32")[0], device="cuda")
    gc.collect()
    pool, before = cupy.cuda.MemoryPool(), torch.cuda.memory_allocated()
    with cupy.cuda.using_allocator(pool.malloc):
        found = syevd(a)
    assert pool.total_bytes() == 0
    assert torch.cuda.memory_allocated() - before == sum(-(-x.nbytes // 512) * 512 for x in found)
    del found
    assert torch.cuda.memory_allocated() == before


@pytest.mark.parametrize("library", ["cupy", "torch"])
@pytest.mark.parametrize("planned", [False, True])
def test_two_threads_with_their_own_streams(cupy, request, library, planned):
    cases, both = inputs(1, 700, "float32"), Barrier(2, timeout=60)
    torch = request.getfixturevalue("torch") if library == "torch" else None

    def work(case):
        with torch.cuda.stream(torch.cuda.Stream()) if torch else cupy.cuda.Stream():
            a = torch.tensor(case, device="cuda") if torch else cupy.asarray(case)
            solve = Plan(a.shape, a.dtype).allocate(a) if planned else syevd
            both.wait()
            vectors = [solve(a).v * 1 for _ in range(10)]
            return [v.cpu().numpy() if torch else v.get() for v in vectors]

    expected = [syevd(case, device="cuda").v for case in cases]
    with ThreadPoolExecutor(2) as threads:
        for vectors, v in zip(threads.map(work, cases), expected, strict=True):
            for found in vectors:
                assert_same_bits(found, v)
