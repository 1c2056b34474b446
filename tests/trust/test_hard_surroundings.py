"""Ordinary matrices in a process that has been set up against the solver, or at extreme sizes."""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from textwrap import dedent

import numpy as np
import pytest
import scipy.linalg

import stedc
from stedc import pipeline
from stedc.gpu import runtime
from stedc.gpu.operations import Kernel
from stedc.kernels.launch import batching, queue
from stedc.kernels.tuning import forcing
from stedc.pipeline import Wanted
from stedc.reference import matrix, ratios
from tests.support.cards import SM_90
from tests.support.checks import assert_contract, assert_same_bits
from tests.support.offline import mock_cupy, runtime_module
from tests.support.routes import on, tuned


def run(program, **variables):
    command, root = [sys.executable, "-c", dedent(program)], Path(__file__).parents[2]
    return subprocess.run(
        command, cwd=root, env=os.environ | variables, capture_output=True, text=True
    )


def output(program, **variables):
    done = run(program, **variables)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture
def torch_on_gpu(gpu):
    if not pytest.importorskip("torch").cuda.is_available():
        pytest.skip("needs torch's CUDA build")


def test_no_variable_lowers_the_precision_of_cublas(gpu):
    """To stop an emulation, double precision leaves the tensor cores, and then rounds otherwise."""
    program = """
        import hashlib, stedc
        from stedc.reference import matrix, ratios
        for dtype in "fFdD":
            a = matrix("gaussian", 600, dtype=dtype)
            w, v, _ = stedc.syevd(a, device="cuda")
            assert max(ratios.residual(a, w, v), ratios.orthogonality(v)) < 1
            print(hashlib.sha256(v.tobytes()).hexdigest())
    """
    double = {"CUBLAS_EMULATE_DOUBLE_PRECISION": "1"}
    lowered = {
        "NVIDIA_TF32_OVERRIDE": "1",
        "CUBLAS_EMULATE_SINGLE_PRECISION": "1",
        "CUBLAS_EMULATION_STRATEGY": "eager",
        "CUBLAS_FIXEDPOINT_EMULATION_MANTISSA_BIT_COUNT": "20",
    }
    assert output(program, **lowered) == output(program)
    assert output(program, **lowered, **double) == output(program, **double)


FULL_CARD = """
    import torch, stedc
    a = torch.randn(600, 600, device="cuda")
    a, held = a + a.T, []
    cached = torch.empty(8 << 30, dtype=torch.uint8, device="cuda")
    for size in 1 << 30, 1 << 25, 1 << 21:
        try:
            while True:
                held.append(torch.empty(size, dtype=torch.uint8, device="cuda"))
        except torch.OutOfMemoryError:
            pass
    def check(w, v, *_):
        a_, w, v = (x.cpu().double() for x in (a, w, v))
        assert (a_ @ v - v * w).abs().max() < 1e-3
"""


@pytest.mark.skipif("PYTEST_XDIST_WORKER" in os.environ, reason="fills the card: run it without -n")
@pytest.mark.parametrize("call", ["stedc.syevd(a)", "stedc.eigh(a, check_finite=False)"])
def test_a_first_call_on_a_card_that_torch_has_filled(torch_on_gpu, call):
    output(FULL_CARD + f"    del cached; check(*{call})")
    # The results fit what is cached, but that cannot be given back while a part of it is in use.
    output(
        FULL_CARD
        + f"""
    del cached
    pin = torch.empty(1 << 30, dtype=torch.uint8, device="cuda")
    try:
        {call}
    except torch.OutOfMemoryError:
        del pin
        check(*{call})
    else:
        raise SystemExit("the card was not full")
    """
    )


def test_a_green_context_is_kept_and_its_multiprocessors_suffice(torch_on_gpu):
    program = """
        import cupy, torch, stedc
        from stedc.gpu import runtime
        from torch.cuda.green_contexts import GreenContext
        torch.zeros(1, device="cuda")
        green = GreenContext.create(16, 0)
        for inside in True, False, True:
            if inside:
                green.set_context()
            context = cupy.cuda.driver.ctxGetCurrent()
            for n in 20, 50, 600, 1100, 4700:
                a = torch.randn(n, n, device="cuda")
                w, v, _ = stedc.syevd(a := a + a.T).check()
                assert (a @ v - v * w).abs().max() < 1e-2
            stedc.syevd(a[:300, :300].cpu().numpy(), device="cuda").check()
            assert cupy.cuda.driver.ctxGetCurrent() == context
            assert (runtime().device().multiprocessors == 16) == inside
            if inside:
                green.pop_context()
    """
    output(program, STEDC_AS_CARD="")


def test_eigenvalues_of_a_tridiagonal_matrix_of_half_a_million_rows(cupy):
    n = 500_000
    w = stedc.eigvalsh_tridiagonal(cupy.full(n, 2.0), cupy.full(n - 1, -1.0))
    expected = 4 * np.sin(np.arange(1, n + 1) * np.pi / (2 * n + 2)) ** 2
    assert ratios.eigenvalue_error(w, expected) <= 10 / n**0.5


def test_a_merge_too_large_for_shared_memory_has_the_same_bits(either_order):
    a, staged = matrix("rotated_glued_wilkinson", 50), tuned(forcing.staged_merges)
    cramped = tuned(on(runtime().device()._replace(shared_bytes=0)))
    found = stedc.syevd(a, stages=replace(staged, deflate=cramped.deflate))
    assert_same_bits(found.v, stedc.syevd(a, stages=staged).v)


@pytest.mark.parametrize("card", [SM_90, forcing.SM_86], ids=lambda card: card.name)
def test_no_order_asks_for_more_shared_memory_than_there_is(card):
    for n in 200_000, 458_753, 4_000_000:
        layouts = tuple(((1, x), np.dtype("d"), (8 * x, 8)) for x in (n, n - 1))
        found = batching.schedule(
            pipeline.solve_tridiagonal, layouts, (Wanted(vectors=False), tuned(card=card)), card
        )
        shared = [getattr(x.what, "shared", 0) for x in found.chunks[0][1].operations]
        assert 0 < max(shared) <= card.shared_bytes


def test_a_large_batch_is_planned_in_a_few_traces_of_few_launches(monkeypatch):
    lengths, record = [], queue.trace

    def noting(*arguments):
        result, operations = record(*arguments)
        lengths.append(len(operations))
        return result, operations

    monkeypatch.setattr(queue, "trace", noting)
    layout = (100, 3400, 3400), np.dtype("d"), (8 * 3400**2, 8 * 3400, 8)
    batching.schedule(pipeline.solve_dense, (layout,), (Wanted(), tuned(card=SM_90)), SM_90)
    assert 0 < sum(lengths) < 3000


def test_numpy_told_to_raise_on_every_floating_point_event():
    a = scipy.linalg.hilbert(40).astype("float32")
    tiny, b = a * np.float32(1e-36), a + np.eye(40, dtype="float32")
    with np.errstate(all="raise"):
        found = [stedc.linalg.eigh(x) for x in (a[:8, :8], a, tiny)]
        stedc.eigh(tiny, b, lower=False, subset_by_value=(1e-50, 1e50))
        stedc.eigh_tridiagonal(tiny[0], tiny[-1, 1:])
        stedc.eig_banded(tiny[:4])
        stedc.posv(b, tiny, symmetry_rtol=0).check()
    for x, (w, v) in zip((a[:8, :8], a, tiny), found, strict=True):
        assert_contract(x, w, v)


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_a_numpy_matrix_gives_plain_arrays():
    assert {type(x) for x in stedc.linalg.eigh(np.matrix([[2, 1], [1, 1]]))} == {np.ndarray}


@pytest.mark.parametrize("folder", ["/proc/cache", "/proc"], ids=["cannot be made", "read-only"])
def test_the_command_names_a_kernel_cache_that_cannot_be_written(gpu, folder):
    done = run(
        "from stedc.cli import app; app('solve --matrix eig7 -n 9'.split())", CUPY_CACHE_DIR=folder
    )
    assert done.returncode == 1
    assert len(done.stderr.splitlines()) == 1 and "CUPY_CACHE_DIR" in done.stderr, done.stderr


def test_the_library_names_a_kernel_cache_that_cannot_be_written(monkeypatch):
    monkeypatch.setenv("CUPY_CACHE_DIR", "cache")
    cupy = mock_cupy()
    cupy.RawModule.side_effect = PermissionError(13, "Permission denied", "cache/tmp")
    real = runtime_module(cupy).CupyRuntime()
    with pytest.raises(OSError, match=r"Permission denied.*set CUPY_CACHE_DIR"):
        real._kernel(Kernel("tree/tear.cu", "tear", (np.dtype("d"),)), 0)
