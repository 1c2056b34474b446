"""The accuracy contract, on the whole gallery and on all the public matrices."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.linalg

from stedc import eigh_tridiagonal, syevd
from stedc.arrays import move
from stedc.kernels.tuning import forcing
from stedc.reference import NAMES, matrix, ratios
from tests.support import data
from tests.support.checks import (
    DTYPES,
    REAL,
    assert_contract,
    assert_ratios,
    assert_spectrum,
    gallery,
    host,
    is_stand_in,
)
from tests.support.routes import skip_unless_one_block_holds, tuned

STAND_IN_LIMIT = 64


def skip_if_too_large(device, n):
    if n > STAND_IN_LIMIT and is_stand_in(device):
        pytest.skip(f"n > {STAND_IN_LIMIT} is too slow on the stand-in")


def assert_solves_the_gallery(n, dtype, device, **options):
    a = move(gallery(n, dtype), device)
    w, v, _ = syevd(a, device=device, **options)
    assert (w.dtype, v.dtype) == (a.real.dtype, a.dtype)
    assert_contract(a, w, v, NAMES)
    assert_spectrum(syevd(a, vectors=False, device=device, **options).w, host(w), NAMES)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    ("n", "leaf_size"),
    [*((n, None) for n in (1, 2, 3, 10, 33, 64, 130, 200)), (5, 4), (20, 4), (100, 4)],
)
@pytest.mark.sampled(every=31)
def test_gallery_stage_by_stage(stages, dtype, n, leaf_size):
    skip_if_too_large(stages.device, n)
    unfused = replace(stages, leaf_size=leaf_size or stages.leaf_size)
    assert_solves_the_gallery(n, dtype, stages.device, stages=unfused)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    ("n", "kernel"),
    [
        *((n, "solve_in_warp") for n in (1, 2, 3, 10)),
        *((n, "solve_in_block") for n in (26, 33)),
        *((n, "merge_in_block") for n in (34, 130, 200)),
    ],
)
@pytest.mark.sampled(every=11)
def test_gallery_by_an_ordinary_call(cuda, launched, dtype, n, kernel):
    """Which orders one block solves whole depends on the card, so that choice is forced."""
    skip_if_too_large(cuda, n)
    if kernel == "solve_in_block":
        skip_unless_one_block_holds(n, dtype)
    change = forcing.in_warps if kernel == "merge_in_block" else forcing.in_blocks
    assert_solves_the_gallery(n, dtype, cuda, stages=tuned(change))
    assert kernel in launched


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", NAMES)
def test_gallery_built_on_the_gpu(gpu, name, dtype):
    for n in 33, 130, 300, 700, 1100:
        a = matrix(name, n, dtype=dtype, seed=n, device=gpu)
        w, v, _ = syevd(a)
        assert_contract(a, w, v, [f"n = {n}"])


@pytest.mark.parametrize("name", data.tridiagonal_names())
@pytest.mark.sampled(every=55)
def test_tridiagonal_files(device, name):
    double = data.tridiagonal(name)
    skip_if_too_large(device, len(double[0]))
    largest = max(abs(x).max() for x in double)
    for dtype in REAL:
        if not float(np.finfo(dtype).tiny) <= largest <= float(np.finfo(dtype).max) / 3:
            assert dtype == "float32"
            continue
        d, e = (x.astype(dtype) for x in double)
        expected = scipy.linalg.eigvalsh_tridiagonal(
            *map(ratios.widen, (d, e)), lapack_driver="sterf"
        )
        d, e = move(d, device), move(e, device)
        w, v = eigh_tridiagonal(d, e, device=device)
        residual = ratios.tridiagonal_residual(d, e, w, v)
        assert_ratios([dtype], residual=residual, orthogonality=ratios.orthogonality(v))
        assert_spectrum(w, expected, [dtype])


@pytest.mark.parametrize("single", [False, True], ids=["double", "single"])
@pytest.mark.parametrize("name", data.dense_names())
@pytest.mark.sampled(every=11)
def test_dense_files(device, name, single):
    a = data.dense(name)
    skip_if_too_large(device, len(a))
    if single:
        a = a.astype(np.complex64 if a.dtype.kind == "c" else np.float32)
    a = move(a, device)
    w, v, _ = syevd(a, device=device)
    assert_contract(a, w, v)
