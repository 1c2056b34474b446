import numpy as np
import pytest
import scipy.linalg

from stedc import eig_banded, eigvals_banded, watch
from stedc.arrays import move
from stedc.constants import MAX_BANDWIDTH
from stedc.drivers import sbevd
from stedc.reference import NAMES, matrix
from stedc.reference.checks.judges.bands import expand
from stedc.reference.lapack import bands
from stedc.scaling.scale import scale
from tests.support.checks import (
    DTYPES,
    assert_contract,
    assert_same_bits,
    assert_spectrum,
    assert_subset,
    gallery,
    host,
)

dtypes = pytest.mark.parametrize("dtype", DTYPES)
storages = pytest.mark.parametrize("lower", [True, False], ids=["lower", "upper"])


def banded(n, b, dtype="float64", batch=None):
    return np.triu(np.tril(matrix("gaussian", n, batch=batch, dtype=dtype), b), -b)


def stored(a, b, lower, corner=0):
    """a (..., n, n) in SciPy's storage."""
    n = a.shape[-1]
    a_band = np.full((*a.shape[:-2], b + 1, n), corner, a.dtype)
    for k in range(min(b + 1, n)):
        if lower:
            a_band[..., k, : n - k] = a.diagonal(-k, -2, -1)
        else:
            a_band[..., b - k, k:] = a.diagonal(k, -2, -1)
    return a_band


def solve(device, a_band, *arguments, **options):
    return tuple(map(host, eig_banded(move(a_band, device), *arguments, device=device, **options)))


@dtypes
@storages
@pytest.mark.parametrize(("n", "b"), [(1, 0), (5, 0), (3, 7), (21, 4)])
def test_results_are_scipys(device, dtype, lower, n, b):
    a = banded(n, b, dtype)
    a_band = stored(a, b, lower)
    found, expected = solve(device, a_band, lower), scipy.linalg.eig_banded(a_band, lower)
    assert [(x.shape, x.dtype) for x in found] == [(x.shape, x.dtype) for x in expected]
    assert_contract(a, *found)
    assert_spectrum(eigvals_banded(move(a_band, device), lower, device=device), expected[0])


@dtypes
def test_the_contract_on_the_gallerys_spectra(dtype):
    band = bands.reduce_to_band(scale(gallery(60, dtype), True).a, 7).band
    assert_contract(expand(band), *eig_banded(band.mT, lower=True), NAMES)


@storages
@pytest.mark.parametrize("b", [MAX_BANDWIDTH, MAX_BANDWIDTH + 1])
@pytest.mark.sampled(every=5)
def test_both_sides_of_the_widest_band_that_is_chased(stages, monkeypatch, lower, b):
    device, ran = stages.device, []
    watched = watch(stages, lambda name, *_: ran.append(name))
    monkeypatch.setattr("stedc.stock.stock_stages", lambda _: watched)
    a = banded(68, b, "complex64")
    options = {"select": "i", "select_range": (60, 67), "check_finite": False}
    assert_subset(a, *solve(device, stored(a, b, lower, np.nan), lower, **options), 60, 67)
    assert ("chase" if b == MAX_BANDWIDTH else "tridiagonalize") in ran


@pytest.mark.parametrize("shape", [(0,), (2, 3)])
@pytest.mark.parametrize("n", [0, 6])
def test_batches(device, shape, n):
    a = banded(n, 2, batch=int(np.prod(shape))).reshape(*shape, n, n)
    w, v = solve(device, stored(a, 2, False))
    assert (w.shape, v.shape) == ((*shape, n), a.shape)
    assert_contract(a, w, v)


@storages
def test_only_the_band_is_read_and_the_input_is_unchanged(device, lower):
    a = banded(11, 3, "complex128", batch=2)
    original = np.asfortranarray(stored(a + 9j * np.eye(11), 3, lower, np.nan))
    a_band = move(original.copy("F"), device)
    found = solve(device, a_band, lower, overwrite_a_band=True, check_finite=False)
    for ours, theirs in zip(found, solve(device, stored(a, 3, lower), lower), strict=True):
        assert_same_bits(ours, theirs)
    assert_same_bits(a_band, original)


@pytest.mark.parametrize(
    ("select", "select_range"), [("i", (0, 0)), ("i", (2, 10)), ("v", (-1, 0.5)), ("v", (50, 60))]
)
def test_selections_are_scipys(device, select, select_range):
    a_band = stored(banded(19, 3, "complex128"), 3, False)
    options = {"select": select, "select_range": select_range}
    w, v = solve(device, a_band, **options)
    expected_w, expected_v = scipy.linalg.eig_banded(a_band, **options)
    assert v.shape == expected_v.shape
    assert_spectrum(w, expected_w)
    np.testing.assert_allclose(abs(v.conj().T @ expected_v), np.eye(len(w)), atol=1e-12)
    assert_spectrum(eigvals_banded(a_band, device=device, **options), w)


def test_a_list_of_integers(device):
    w = eigvals_banded([[0, 1, 1], [2, 2, 2]], device=device)
    assert_spectrum(w, np.array([2 - 2**0.5, 2, 2 + 2**0.5]))


def test_a_bad_matrix_fails_alone(device):
    a_band = stored(banded(19, 3, batch=3), 3, True)
    healthy = sbevd(a_band, device=device)
    a_band[1, 2, 5] = np.inf
    w, v, info = sbevd(a_band, device=device)
    assert info.tolist() == [0, -1, 0]
    assert np.isnan(w[1]).all() and np.isnan(v[1]).all()
    assert_same_bits(w[::2], healthy.w[::2])
    assert_same_bits(v[::2], healthy.v[::2])


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"a_band": [1.0, 2]}, ValueError, "expected band matrices"),
        ({"a_band": np.zeros((0, 3))}, ValueError, "expected band matrices"),
        ({"a_band": [["a"]]}, TypeError, "dtype"),
        ({"a_band": [[np.nan, 1], [1, 1]]}, ValueError, "NaN"),
        ({"a_band": [[1, np.inf]], "check_finite": False}, np.linalg.LinAlgError, "infinity"),
        ({"a_band": np.full((2, 3), 1e308)}, np.linalg.LinAlgError, "overflows"),
        ({"select": "x"}, ValueError, "select must"),
        ({"select": "i", "select_range": (0, 3)}, ValueError, "out of bounds"),
    ],
)
def test_errors(device, arguments, error, message):
    with pytest.raises(error, match=message):
        eig_banded(**{"a_band": np.ones((2, 3)), "device": device} | arguments)
