"""Every specialisation compiles for Hopper, and every kernel for each card."""

import os
import random
import re
from dataclasses import replace
from functools import cache
from itertools import product
from unittest import mock

import numpy as np
import pytest

from experiments.harness.launches import (
    run_definite_solvers,
    run_given_function,
    run_padding,
    run_rank_one,
    run_singular_functions,
)
from experiments.validation import sanitize
from stedc import pipeline
from stedc.calculus.matrix_function import MatrixFunction
from stedc.calculus.scalars import Log, Sqrt
from stedc.gpu import runtime
from stedc.gpu.operations import Launch
from stedc.kernels.calculus import eigenpairs, large_eigenpairs, large_function, small_function
from stedc.kernels.launch import queue
from stedc.kernels.launch.source import ROOT
from stedc.kernels.launch.tracing import TracedArray
from stedc.kernels.scaling import scale
from stedc.kernels.stages import cuda_stages
from stedc.kernels.tuning import families
from stedc.kernels.tuning.h100 import H100
from stedc.pipeline import Wanted
from stedc.svd_pipeline import WantedTriplets, solve_svd
from stedc.svd_tree import solve_bidiagonal
from tests.support.cards import CARDS, SM_90, fits, held_batch
from tests.support.checks import DTYPES
from tests.support.offline import spilled_bytes

BY_CAPABILITY = {card.capability: card for card in reversed(CARDS)}
SIZES = sorted({size for lanes in H100.warp_lanes.values() for size in lanes})
SIZES += [2, 7, 48, 64, 96, 128, 192, 256, 320, 384, 512, 1024, 2049, 4200]
SHARES = 8  # for parallel test runners
TAKES_ALL = os.environ.get("STEDC_ALL_SPECIALISATIONS") == "1"
COMPILERS = [(75, 13), (80, 13), (89, 13), (120, 13), (70, 12), (90, 12)]
LIKE_OTHERS = [(86, 13), (100, 13), (75, 12)]  # whose code is that of one of those


@cache
def launches(card):
    stock = cuda_stages(tuning := replace(families.of(card), card=card))

    def solve_all():
        for n, batch, dtype in product(SIZES, (1, 8, 100, 10_000), DTYPES):
            if n > 2049 and batch > 1:
                continue
            count = held_batch(batch, n, dtype) if n <= 512 else min(batch, 150)
            a = TracedArray.new((count, n, n), dtype)
            pipeline.solve_dense(a, Wanted(), stock)
            pipeline.solve_dense(a, Wanted(vectors=False), stock)
            pipeline.solve_dense(a, Wanted(), replace(stock, leaf_size=32))
            d = TracedArray.new(a.shape[:2], np.dtype(dtype).char.lower())
            solve_bidiagonal(d, d[:, 1:], True, None, stock)
            stock.bidiagonalize(a, True)
        for dtype in DTYPES:
            pipeline.solve_dense(TracedArray.new((1, 6000, 6000), dtype), Wanted(), stock)
            pipeline.solve_dense(
                TracedArray.new((1, 100, 100), dtype), Wanted(lower=False, overwrite=(True,)), stock
            )
            for shape in (1, 3000, 768), (1, 100_000, 256), (100, 300, 20):
                solve_svd(TracedArray.new(shape, dtype), WantedTriplets(), stock)
            for n in 2, 3, 4, 8, 16, 32:
                stock.fused.whole_svd(TracedArray.new((1, n, n), dtype), WantedTriplets())
            huge = TracedArray.new((1, 500_000), np.dtype(dtype).char.lower())
            pipeline.solve_tridiagonal(huge, huge[:, 1:], Wanted(vectors=False), stock)
            solve_bidiagonal(huge, huge[:, 1:], False, None, stock)
            pipeline.solve_tridiagonal(huge[:, :99], huge[:, :98], Wanted(tails=True), stock)
            wide = stock.fused.sturm.bisect(huge, huge, range(1))[0]
            stock.fused.sturm.count_up_to(huge, huge, wide)
            stock.fused.sturm.twisted_vectors(huge, huge, wide)
            for n in 100, 10_000:
                pipeline.solve_band(TracedArray.new((1, n, 3), dtype), Wanted(), stock)
            scale.times_power_of_two(TracedArray.new((1, 100, 3), dtype), 1)
            for batch, n in (2, 8), (2, 12), (2, 20), (2, 70), (200, 300):
                a = TracedArray.new((batch, n, n), dtype)
                run_definite_solvers(a, a, stock)
            for shape in (2, 3, 3), (1000, 256, 256):
                run_singular_functions(TracedArray.new(shape, dtype), stock)
            run_given_function(TracedArray.new((2, 37, 37), dtype), stock)
            run_rank_one(TracedArray.new((2, 37, 37), dtype), stock)
            run_padding(TracedArray.new((1, 2048, 2048), dtype), [2048, 600], True, stock)
            for n in 2, 32:
                a, log = TracedArray.new((2, n, n), dtype), MatrixFunction(Log())
                w, v, info = pipeline.solve_dense(a, Wanted(), stock)
                eigenpairs.gradient(w, v, w, v)
                small_function.compose(a, w, v, info, log)
                small_function.gradient(w, v, None, a, log)
            for batch in 2, 1000:
                a, root = TracedArray.new((batch, 256, 256), dtype), MatrixFunction(Sqrt())
                w, v, info = pipeline.solve_dense(a, Wanted(), stock)
                large_eigenpairs.gradient(w, v, w, v)
                large_eigenpairs.gradient(w, v, w, None)
                large_function.compose(a, w, v, info, root, tuning)
                large_function.gradient(w, v, None, a, root, tuning)

    with mock.patch.object(runtime(), "device", lambda: card):  # for launchers without a tuning
        return {what for _, _, what in queue.trace(solve_all)[1] if isinstance(what, Launch)}


def reachable(card):
    return {launch.kernel for launch in launches(card)}


def specialisations(card):
    every = reachable(card) | sanitize.launched(replace(H100, card=card))
    return sorted(every, key=lambda kernel: kernel.expression)


def assert_compile(kernels, capability, major):
    """Without warnings, or arrays in local memory."""
    spilled = {kernel.expression: spilled_bytes(kernel, capability, major) for kernel in kernels}
    assert spilled and not {name: size for name, size in spilled.items() if size > 256}


@pytest.mark.compiles
@pytest.mark.exhaustive
@pytest.mark.parametrize("share", range(SHARES))
def test_every_specialisation_compiles_for_hopper(share):
    assert_compile(specialisations(SM_90)[share::SHARES], 90, 13)


@pytest.mark.compiles
@pytest.mark.exhaustive
@pytest.mark.parametrize(("capability", "major"), [*COMPILERS, *LIKE_OTHERS * TAKES_ALL])
def test_every_kernel_compiles(capability, major):
    """One specialisation of each. STEDC_ALL_SPECIALISATIONS=1 takes all of them."""
    card = BY_CAPABILITY[capability]
    if TAKES_ALL:
        kernels = specialisations(card)
    else:
        kernels = sorted(sanitize.launched(replace(H100, card=card)), key=lambda x: x.expression)
        random.Random(capability * major).shuffle(kernels)
        kernels = {(kernel.file, kernel.name): kernel for kernel in kernels}.values()
    assert_compile(kernels, capability, major)


@pytest.mark.parametrize("card", CARDS, ids=lambda card: card.name)
@pytest.mark.sampled(every=len(CARDS))
@pytest.mark.exhaustive
def test_every_launch_fits_the_card(card):
    assert launches(card) and not {x.kernel.expression for x in launches(card) if not fits(x, card)}


@pytest.mark.exhaustive
def test_every_kernel_is_reached():
    sources = "".join(file.read_text(encoding="utf-8") for file in ROOT.rglob("*.cu"))
    unattributed = re.sub(r"__(launch_bounds|cluster_dims)__\((?:[^()]|\([^()]*\))*\)", "", sources)
    defined = set(re.findall(r"__global__\s+void\s+(\w+)\(", unattributed))
    assert defined == {kernel.name for kernel in reachable(SM_90)}


@pytest.mark.exhaustive
def test_the_sanitizer_runs_every_kernel_in_every_layout():
    launched = sanitize.launched(replace(H100, card=SM_90))
    assert not {kernel.expression for kernel in reachable(SM_90) - launched}
