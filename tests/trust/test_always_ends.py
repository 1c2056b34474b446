"""No kernel waits for ever: not on NaN, and not when other work holds part of the card.

The stand-in reports a deadlock as a failed launch. On a GPU, a stream gets PATIENCE seconds.
"""

import time
from dataclasses import replace

import numpy as np
import pytest

from stedc import syevd, watch
from stedc.arrays import map_arrays, move
from stedc.constants import NOT_FINITE
from stedc.records import Columns, Deflation, RankOne, Roots
from stedc.reference import matrix
from stedc.stock import stock_stages
from tests.interop.test_gpu_streams import each_route as each_full_size_route
from tests.interop.test_gpu_streams import inputs
from tests.support.checks import assert_contract, host
from tests.support.outcomes import assert_same_solution
from tests.support.routes import each_route

PATIENCE = 120
REDUCTIONS = ["block_team_direct", "cluster_team", "sm_80_team", "panel", "two_stage", "tiles"]
REDUCTIONS += ["block_triangle", "cluster_triangle", "sm_80_triangle"]
TREE_STAGES = ["tear", "leaves", "order", "deflate", "secular", "weights", "combine"]
INDICES = {
    RankOne: ["source"],
    Deflation: ["position", "survivor"],
    Roots: ["origin"],
    Columns: ["slot"],
}

# Each block takes a multiprocessor to itself, until the host lets go or the time is up.
HOG = """
extern "C" __global__ void hog(volatile int* flags, long long cycles) {
  if (blockIdx.x == 0) flags[1] = 1;
  for (cycles += clock64(); !flags[0] && clock64() < cycles;) __nanosleep(10000);
}"""


def spoiling(stage, value, which):
    """`stage`, with `value` in those entries of its first matrix's or block's numbers."""

    def spoil(x):
        if x.dtype.kind in "fc":
            x[:1].reshape(-1)[which] = value
        return x

    return lambda *arguments: map_arrays(spoil, stage(*arguments))


@pytest.mark.parametrize("value", [np.nan, np.inf])
@each_route("float32", "complex128", names=[f"cuda-{name}" for name in REDUCTIONS])
@pytest.mark.sampled(every=3)
def test_a_reduction_that_is_handed_nan(route, dtype, value):
    """The stock `scale` lets none through, but a swapped one may."""
    stock = route.stages
    stages = replace(stock, scale=spoiling(stock.scale, value, np.s_[::7]))
    a = matrix("gaussian", route.n, batch=2, dtype=dtype)
    with np.errstate(invalid="ignore"):  # the stand-in's GEMM is NumPy's
        w, v, info = syevd(a, stages=stages)
    assert set(route.kernels.split()) <= set(route.launched)
    assert info.tolist() == [NOT_FINITE, 0]
    assert_contract(a[1:], w[1:], v[1:])


@pytest.mark.parametrize("which", [np.s_[::7], np.s_[:]], ids=["some", "all"])
@pytest.mark.parametrize("value", [np.nan, -np.inf])
@pytest.mark.parametrize("name", TREE_STAGES)
def test_a_tree_stage_that_returns_nan(cuda, name, value, which):
    """Later kernels end, and index nothing outside their arrays."""

    spoilt = []

    def check_indices(stage, _, output):
        if stage == name:
            map_arrays(lambda x: spoilt.append(not np.isfinite(host(x)).all()), output)
        for record in output if type(output) is tuple else [output]:
            for x in (host(getattr(record, field)) for field in INDICES.get(type(record), ())):
                lowest = -(type(record) is Deflation)
                assert lowest <= x.min() and x.max() < x.shape[1], type(record)

    stock = stock_stages(cuda)
    stages = replace(stock, **{name: spoiling(getattr(stock, name), value, which)})
    a = matrix("rotated_glued_wilkinson", 60, batch=2, dtype="float32")
    with np.errstate(invalid="ignore"):
        w, v, _ = syevd(a, stages=watch(stages, check_indices))
    assert any(spoilt)
    assert_contract(a[1:], w[1:], v[1:])


def wait_for(stream):
    deadline = time.monotonic() + PATIENCE
    while not stream.done:
        assert time.monotonic() < deadline, "the stream is stuck"
        time.sleep(0.001)


@pytest.mark.parametrize("share", [0.1, 0.5, 0.97])
@each_full_size_route
def test_while_another_stream_holds_part_of_the_card(cupy, batch, n, dtype, subset, share):
    """A kernel that needs more than is left must wait its turn, and not start by halves."""
    import cupyx

    from stedc.gpu import runtime

    a, device = move(inputs(batch, n, dtype)[0], "cuda"), runtime().device()
    holder, solver = (cupy.cuda.Stream(non_blocking=True) for _ in range(2))
    expected = syevd(a, subset_by_index=subset).check()
    hog, flags = cupy.RawKernel(HOG, "hog"), cupyx.zeros_pinned(2, np.int32)
    hog.max_dynamic_shared_size_bytes = device.shared_bytes
    with holder:
        blocks = int(share * device.multiprocessors)
        hog((blocks,), (1024,), (flags.ctypes.data, 10**9), shared_mem=device.shared_bytes)
    while not flags[1]:
        time.sleep(0.001)
    with solver:
        found = syevd(a, subset_by_index=subset)
    time.sleep(0.05)
    flags[0] = 1
    wait_for(solver)
    wait_for(holder)
    assert_same_solution(found, expected)


@each_full_size_route
def test_four_streams_that_each_want_the_whole_card(cupy, batch, n, dtype, subset):
    a = move(inputs(batch, n, dtype)[0], "cuda")
    expected = syevd(a, subset_by_index=subset).check()
    streams, found = [cupy.cuda.Stream(non_blocking=True) for _ in range(4)], []
    for stream in streams * 3:
        with stream:
            found.append(syevd(a, subset_by_index=subset))
    for stream in streams:
        wait_for(stream)
    for solution in found:
        assert_same_solution(solution, expected)
