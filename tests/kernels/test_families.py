"""Each card gets its family's numbers, and single precision stays single where double is slow."""

import re
from dataclasses import replace

import numpy as np
import pytest

from experiments.harness.launches import run_definite_solvers
from stedc import pipeline
from stedc.gpu import runtime
from stedc.gpu.operations import Gemm, Launch
from stedc.kernels.launch import queue
from stedc.kernels.launch.tracing import TracedArray
from stedc.kernels.tuning import chains, families
from stedc.kernels.tuning.forcing import SM_75, SM_80, SM_86
from stedc.kernels.tuning.h100 import H100
from stedc.pipeline import Wanted
from stedc.stock import stock_stages
from tests.support.cards import CARDS, SM_90
from tests.support.offline import ptx

H20 = next(card for card in CARDS if card.name == "H20")  # slow in float64, and with every kernel
# In double precision, these take a few steps for each entry, or shift the diagonal.
MULTIPOLE = {"place_proxies", "interpolate", "list_tiles"}  # O(n log n) in all
QUADRATIC = MULTIPOLE | {"find_asymmetry", "judge_symmetry", "find_rank"}
QUADRATIC |= {"equilibrate_and_mirror", "solve_definite_in_warp", "check_hermitian"}
QUADRATIC |= {"check_dropped", "form_basis", "shift_pencil", "invert_values"}


def planned(monkeypatch, card, solve):
    """What `solve(stages)` queues with the stock stages, if that is the current card."""
    monkeypatch.setattr(runtime(), "device", lambda: card)
    return [what for _, _, what in queue.trace(solve, stock_stages("cuda"))[1] if what]


def dense(batch, n, dtype, vectors=True, subset=None):
    a = TracedArray.new((batch, n, n), dtype)
    return lambda stages: pipeline.solve_dense(a, Wanted(True, vectors, subset), stages)


def test_only_a_whole_h100_claims_timings():
    for card in CARDS:
        tuning = families.of(card)
        assert tuning is H100 if card is SM_90 else "not timed" in tuning.label


def test_one_set_of_stages_follows_the_current_card(monkeypatch):
    for card, on_tiles in (SM_90, True), (SM_86, False), (SM_80, True), (SM_75, False):
        launches = planned(monkeypatch, card, dense(200, 512, "f"))
        names = {x.kernel.name for x in launches if isinstance(x, Launch)}
        assert ("multiply_roots" in names) == ("reflect_split_chunks" in names) == on_tiles


def test_slow_float64_spreads_a_lone_matrix_over_more_multiprocessors():
    def blocks(ratio, dtype):
        tuning = replace(H100, card=SM_86._replace(float64_ratio=ratio))
        return [link.team.blocks for link in chains.resident_chain(1, 128, np.dtype(dtype), tuning)]

    assert blocks(64, "d")[0] > blocks(2, "d")[0]
    assert blocks(64, "F") == blocks(2, "F")


def in_one_stage(dtype):
    def solve(stages):
        for batch, n in (10_000, 8), (1, 40), (1, 200), (500, 300), (1, 2800):
            dense(batch, n, dtype)(stages)
        dense(1, 1000, dtype, vectors=False)(stages)
        dense(1, 1000, dtype, subset=(0, 9))(stages)
        for n in 8, 300:
            a = TracedArray.new((2, n, n), dtype)
            run_definite_solvers(a, a, stages)

    return solve


def in_two_stages(dtype):
    """The tasks of a tiled Dask solve launch the same kernels."""

    def solve(stages):
        dense(1, 8192, dtype)(stages)
        pipeline.solve_band(TracedArray.new((1, 1000, 9), dtype), Wanted(), stages)

    return solve


def kernels_of_single(monkeypatch, solve):
    """One specialisation of each. No GEMM and no template argument may be double."""
    operations = planned(monkeypatch, H20, solve)
    assert {x.dtype.char for x in operations if isinstance(x, Gemm)} <= {"f", "F"}
    kernels = [x.kernel for x in operations if isinstance(x, Launch)]
    assert {x.name for x in kernels if "double" in x.expression} <= QUADRATIC
    return {x.name: x for x in kernels}


def multiplying_in_double(kernels):
    return {x.name for x in kernels if re.search(r"\b(fma|mul|mma)\.\S*f64", ptx(x, 90))}


@pytest.mark.parametrize("dtype", "fF")
@pytest.mark.parametrize("solves", [in_one_stage, in_two_stages])
def test_a_single_precision_solve_asks_for_nothing_cubic_in_double(monkeypatch, solves, dtype):
    assert "finish" in kernels_of_single(monkeypatch, solves(dtype))


@pytest.mark.compiles
@pytest.mark.exhaustive
def test_no_kernel_of_one_stage_hides_a_double_product(monkeypatch):
    kernels = kernels_of_single(monkeypatch, in_one_stage("F"))
    assert multiplying_in_double(kernels.values()) == QUADRATIC


@pytest.mark.compiles
@pytest.mark.exhaustive
def test_no_kernel_of_two_stages_hides_a_double_product(monkeypatch):
    one, two = (kernels_of_single(monkeypatch, x("F")) for x in (in_one_stage, in_two_stages))
    assert not multiplying_in_double(two[name] for name in two.keys() - one.keys())
