import numpy as np
import pytest
import scipy.linalg

from stedc import eigh_tridiagonal
from stedc.arrays import move
from stedc.reference.checks.judges.errors import dense_tridiagonal
from tests.support.checks import REAL, assert_contract, assert_same_bits, assert_spectrum, host


def diagonals(*shape, dtype="float64"):
    d, e = np.random.default_rng(0).standard_normal((2, *shape)).astype(dtype)
    return d, e[..., 1:]


def solve(device, d, e, **options):
    found = eigh_tridiagonal(move(d, device), move(e, device), device=device, **options)
    return tuple(map(host, found)) if isinstance(found, tuple) else host(found)


@pytest.mark.parametrize("dtype", REAL)
@pytest.mark.parametrize("shape", [(0,), (1,), (2,), (3,), (45,), (0, 4), (2, 3, 5)])
def test_shapes_and_dtypes(device, dtype, shape):
    d, e = diagonals(*shape, dtype=dtype)
    w, v = solve(device, d, e)
    assert (w.shape, v.shape, w.dtype, v.dtype) == (shape, (*shape, shape[-1]), dtype, dtype)
    rows = (x.reshape(int(np.prod(shape[:-1])), x.shape[-1]) for x in (d, e))
    assert_contract(dense_tridiagonal(*rows).reshape(v.shape), w, v)
    assert_spectrum(solve(device, d, e, eigvals_only=True), w)


def test_lists_of_integers_and_mixed_precisions(device):
    expected = np.array([2 - 2**0.5, 2, 2 + 2**0.5])
    for d in [2, 2, 2], np.full(3, 2, np.float32):
        w = eigh_tridiagonal(d, [1, 1], eigvals_only=True, device=device)
        assert w.dtype == np.float64
        assert_spectrum(w, expected)


def test_strides_and_broadcasting_and_the_input_is_unchanged(device):
    d, e = diagonals(3, 9)
    expected = solve(device, d[:, ::-1].copy(), np.tile(e[0, ::-1], (3, 1)))
    given_d, given_e = move(d.copy(), device), move(e.copy(), device)
    found = solve(device, given_d[:, ::-1], given_e[0, ::-1])
    for ours, theirs in zip((*found, given_d, given_e), (*expected, d, e), strict=True):
        assert_same_bits(ours, theirs)


@pytest.mark.parametrize(
    ("select", "select_range"),
    [
        ("i", (0, 0)),
        ("i", (2, 10)),
        ("index", (3, 5)),
        ("v", (-1, 0.5)),
        ("V", (50, 60)),
        (0, None),
    ],
)
def test_selections_are_scipys(device, select, select_range):
    d, e = diagonals(11)
    w, v = solve(device, d, e, select=select, select_range=select_range)
    expected_w, expected_v = scipy.linalg.eigh_tridiagonal(d, e, False, select, select_range)
    assert v.shape == expected_v.shape
    assert_spectrum(w, expected_w)
    np.testing.assert_allclose(abs(v.T @ expected_v), np.eye(len(w)), atol=1e-12)
    assert_spectrum(
        solve(device, d, e, eigvals_only=True, select=select, select_range=select_range), w
    )


def test_a_range_of_values_is_open_below(device):
    w, _ = solve(device, np.arange(4.0), np.zeros(3), select="v", select_range=(1, 3))
    assert w.tolist() == [2, 3]


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"e": [1.0, 1, 1]}, ValueError, "one more element"),
        ({"d": 1.0}, ValueError, "dimension"),
        ({"e": [1j, 1]}, TypeError, "real"),
        ({"d": [1, np.nan, 1]}, ValueError, "NaN"),
        ({"e": [1, np.inf], "check_finite": False}, np.linalg.LinAlgError, "infinity"),
        ({"d": [1e308] * 3, "e": [1e308] * 2}, np.linalg.LinAlgError, "overflows"),
        ({"select": "x"}, ValueError, "select must"),
        ({"select": "i"}, ValueError, "two numbers"),
        ({"select": "v", "select_range": (2, 1)}, ValueError, "nondecreasing"),
        ({"select": "i", "select_range": (0, 3)}, ValueError, "out of bounds"),
        ({"select": "i", "select_range": (-1, 1)}, ValueError, "out of bounds"),
        ({"select": "i", "select_range": (0.0, 1.0)}, ValueError, "integers"),
        ({"lapack_driver": "qr"}, ValueError, "lapack_driver"),
    ],
)
def test_errors(device, arguments, error, message):
    with pytest.raises(error, match=message):
        eigh_tridiagonal(**{"d": [1.0, 2, 3], "e": [1.0, 1], "device": device} | arguments)


def test_a_range_with_different_counts_is_padded(device):
    d, options = [[1.0, 2, 7], [6, 8, 9]], {"select": "v", "select_range": (5, 8.5)}
    w, v = eigh_tridiagonal(d, [0, 0], device=device, **options)
    assert w.tolist() == [[7, np.inf], [6, 8]]
    assert abs(v).tolist() == [[[0, 0], [0, 0], [1, 0]], [[1, 0], [0, 1], [0, 0]]]
