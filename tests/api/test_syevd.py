import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

import stedc
from stedc import syevd
from stedc.arrays import device_of, is_overwritable, move
from stedc.reference import NAMES, matrix
from stedc.stock import stock_stages
from tests.support.checks import (
    DTYPES,
    assert_contract,
    assert_same_bits,
    assert_spectrum,
    gallery,
    host,
    with_leaves,
)

dtypes = pytest.mark.parametrize("dtype", DTYPES)


def solve(a, device, **options):
    """Solve a where `device` keeps its arrays, and check that the results stay there."""
    a = move(a, device)
    solution = syevd(a, device=device, **options)
    assert {device_of(x) for x in solution if x is not None} == {device_of(a)}
    return type(solution)(*map(host, solution))


def assert_same_solution(found, expected, matrices=...):
    for ours, theirs in zip(found, expected, strict=True):
        assert_same_bits(ours[matrices], theirs[matrices])


@dtypes
@pytest.mark.parametrize(
    ("batch", "n"),
    [
        ((), 0),
        ((), 1),
        ((), 2),
        ((), 3),
        ((), 37),
        ((2,), 0),
        ((0,), 3),
        ((2, 0), 3),
        ((2, 1, 3), 5),
    ],
)
def test_shapes_and_dtypes(device, dtype, batch, n):
    a = matrix("gaussian", n, batch=int(np.prod(batch)), dtype=dtype).reshape(*batch, n, n)
    w, v, info = solve(a, device)
    assert (w.shape, v.shape, info.shape) == ((*batch, n), a.shape, batch)
    assert (w.dtype, v.dtype, info.dtype) == (a.real.dtype, a.dtype, np.int32)
    assert not info.any()
    assert_contract(a, w, v)

    values = solve(a, device, vectors=False)
    assert values.v is None and values.w.dtype == w.dtype
    assert_spectrum(values.w, w)


@pytest.mark.parametrize(
    ("given", "solved"), [("int32", "d"), ("uint8", "d"), ("bool", "d"), ("float16", "f")]
)
def test_other_dtypes_are_promoted(device, given, solved):
    a = matrix("toeplitz", 5).astype(given)
    assert_same_solution(solve(a, device), solve(a.astype(solved), device))


def test_host_input_comes_back_to_the_host(device):
    w, v, info = syevd([[2, 1], [1, 2]], device=device)
    assert {type(w), type(v), type(info)} == {np.ndarray}
    assert_contract(np.array([[2.0, 1], [1, 2]]), w, v)


@dtypes
@pytest.mark.parametrize("lower", [True, False])
def test_the_other_triangle_is_never_read(device, dtype, lower):
    a, read = matrix("gaussian", 35, batch=2, dtype=dtype), np.tri(35, dtype=bool)
    found = solve(np.where(read if lower else read.T, a, np.nan), device, lower=lower)
    assert_same_solution(found, solve(a, device, lower=lower))
    assert_contract(a, found.w, found.v)


def test_the_diagonal_is_taken_as_real(device):
    a = matrix("gaussian", 6, dtype="complex128")
    assert_same_solution(solve(a + 1e9j * np.eye(6), device), solve(a, device))


VIEWS = {
    "contiguous": lambda a: a,
    "transposed": lambda a: a.swapaxes(1, 2),
    "reversed": lambda a: a[::-1, ::-1, ::-1],
    "sliced": lambda a: a[::2, 1::2, 1::2],
    "batch inside": lambda a: a[:, :4, :].transpose(2, 0, 1),
}


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize("view", VIEWS)
def test_any_strides_and_the_input_is_unchanged(device, dtype, view):
    original = matrix("gaussian", 14, batch=4, dtype=dtype)
    a = move(original.copy(), device)
    found = solve(VIEWS[view](a), device)
    assert_same_bits(a, original)
    assert_same_solution(found, solve(VIEWS[view](original).copy(), device))


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize("lower", [True, False])
@pytest.mark.parametrize("view", ["contiguous", "transposed", "reversed", "sliced"])
def test_overwriting_gives_the_same_bits_and_stays_inside_the_view(stages, dtype, lower, view):
    original = matrix("gaussian", 34, batch=3, dtype=dtype)
    a, options = move(original.copy(), stages.device), {"lower": lower, "stages": replace(stages)}
    found = solve(VIEWS[view](a), stages.device, overwrite_a=True, **options)
    assert_same_solution(found, solve(VIEWS[view](original), stages.device, **options))
    outside = np.ones(original.shape, bool)
    VIEWS[view](outside)[...] = False
    assert_same_bits(host(a)[outside], original[outside])


def test_overwriting_uses_the_input_as_workspace():
    a = matrix("gaussian", 29)
    assert np.shares_memory(stock_stages("cpu").scale(a[None], True, True).a, a)
    original = a.copy()
    syevd(a, overwrite_a=True)
    assert not np.array_equal(a, original)


PROTECTED = {
    "read-only": lambda x: as_strided(x, (2, 3, 3), (72, 24, 8), writeable=False),
    "repeated matrix": lambda x: as_strided(x, (2, 3, 3), (0, 24, 8)),
    "sliding window": lambda x: as_strided(x, (2, 3, 3), (64, 24, 8)),
    "Hankel": lambda x: as_strided(x, (3, 3), (8, 8)),
}


@pytest.mark.parametrize("view", PROTECTED)
def test_read_only_and_overlapping_arrays_are_never_overwritten(stages, view):
    memory, told = np.arange(18.0), []

    def scale(a, lower, overwrite):
        told.append(overwrite)
        return stages.scale(a, lower, overwrite)

    a = PROTECTED[view](memory)
    found = syevd(a, overwrite_a=True, stages=replace(stages, scale=scale))
    assert told == [False]
    assert_same_bits(memory, np.arange(18.0))
    assert_same_solution(found, syevd(a.copy(), stages=replace(stages)))


@pytest.mark.parametrize("view", VIEWS)
def test_ordinary_views_may_be_overwritten(device, view):
    assert is_overwritable(VIEWS[view](move(np.zeros((4, 6, 6)), device))[:, None])


def test_a_read_only_broadcast_input(device):
    a = np.broadcast_to(matrix("gaussian", 9), (3, 9, 9))
    assert_same_solution(syevd(a, device=device), solve(a.copy(), device))


@dtypes
def test_powers_of_two_change_only_the_exponents(device, dtype):
    limits = np.finfo(dtype)
    exponents = np.linspace(limits.minexp + 40, limits.maxexp - 5, 7).astype(int)
    factors = np.ldexp(limits.dtype.type(1), exponents)[:, None]
    a = matrix("uniform", 19, batch=7, dtype=dtype)
    plain, scaled = solve(a, device), solve(a * factors[..., None], device)
    assert_same_solution(scaled, plain._replace(w=plain.w * factors))


@dtypes
def test_norms_at_the_ends_of_the_normal_range(device, dtype):
    limits, a = np.finfo(dtype), matrix("uniform", 19, dtype=dtype)
    a /= np.linalg.norm(a, 1)
    a = np.stack([a * (limits.tiny * 1.01), a * (limits.max * 0.99)])
    w, v, _ = solve(a, device)
    assert_contract(a, w, v)


@dtypes
@pytest.mark.parametrize(("entry", "status"), [("nan", -1), ("inf", -1), ("max", -3)])
def test_a_bad_matrix_fails_alone(device, dtype, entry, status):
    a = matrix("gaussian", 37, batch=3, dtype=dtype)
    healthy = solve(a, device)
    a[1, 5:, 2] = np.finfo(dtype).max if entry == "max" else float(entry)
    found = solve(a, device)
    assert found.info.tolist() == [0, status, 0]
    assert np.isnan(found.w[1]).all() and np.isnan(found.v[1]).all()
    assert_same_solution(found, healthy, [0, 2])
    assert solve(a, device, vectors=False).info.tolist() == [0, status, 0]


@dtypes
@pytest.mark.parametrize("subset", [None, (40, 70)])
@pytest.mark.sampled(every=3)
def test_a_nan_changes_no_bit_of_neighbours_that_deflate_differently(dtype, subset):
    a = gallery(130, dtype)
    healthy = syevd(a, subset_by_index=subset)
    # The Gaussian matrix deflates least, so the longest secular equations leave the batch with it.
    spoiled = [NAMES.index("gaussian"), NAMES.index("rotated_toeplitz")]
    a[spoiled, 77, 3] = np.nan
    found = syevd(a, subset_by_index=subset)
    assert np.flatnonzero(found.info).tolist() == spoiled
    assert_same_solution(found, healthy, found.info == 0)


def test_an_exhausted_iteration_fails_its_matrix_alone(stages):
    a, stages = matrix("gaussian", 20, batch=3), with_leaves(stages, 4)

    def give_up_on_the_last_merge(equation):
        roots = stages.secular(equation)
        roots.iterations[-1, 0] = -1
        return roots

    found = solve(a, stages.device, stages=replace(stages, secular=give_up_on_the_last_merge))
    assert found.info.tolist() == [0, 0, -4]
    assert np.isnan(found.w[2]).all() and np.isnan(found.v[2]).all()
    assert_same_solution(found, solve(a, stages.device, stages=stages), [0, 1])
    with pytest.raises(np.linalg.LinAlgError, match="matrix 2 did not converge"):
        found.check()


def test_check_names_the_first_failure(device):
    a = np.ones((2, 3, 2, 2))
    solution = syevd(move(a, device), device=device)
    assert solution.check() is solution
    a[1, 1:] = np.nan
    with pytest.raises(np.linalg.LinAlgError, match=r"matrix \(1, 1\) contains NaN.*2 of 6"):
        syevd(move(a, device), device=device).check()


@pytest.mark.parametrize("shape", [(), (3,), (2, 3), (3, 3, 2)])
def test_input_that_is_not_square(device, shape):
    with pytest.raises(np.linalg.LinAlgError, match="square"):
        syevd(np.zeros(shape), device=device)


@pytest.mark.parametrize("dtype", [object, str, "datetime64[s]"])
def test_input_that_is_not_numeric(dtype):
    with pytest.raises(TypeError, match="dtype"):
        syevd(np.zeros((2, 2), dtype))


def test_bad_devices():
    with pytest.raises(ValueError, match="'gpu'"):
        syevd(np.eye(2), device="gpu")
    with pytest.raises(ValueError, match="stages run on 'cpu'"):
        syevd(np.eye(2), device="cuda", stages=stock_stages("cpu"))


def test_solving_on_the_host_loads_nothing_optional():
    code = "import sys, stedc; stedc.syevd([[1.0]]); print(*sys.modules)"
    root = Path(stedc.__file__).parents[1]
    loaded = set(subprocess.check_output([sys.executable, "-c", code], cwd=root, text=True).split())
    assert "stedc.pipeline" in loaded
    assert not loaded & {"cupy", "torch", "dask", "matplotlib", "stedc.reference", "stedc.cli"}
