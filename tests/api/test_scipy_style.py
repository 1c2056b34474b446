"""`eigh` and `eigvalsh`, and what the whole SciPy family shares."""

import inspect

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse

import stedc
from stedc.arrays import move
from tests.support.checks import assert_contract, assert_same_bits, assert_spectrum, host
from tests.support.pencils import assert_pencil, definite, indefinite, one_triangle

FAMILY = ["eigh", "eigvalsh", "eigh_tridiagonal", "eigvalsh_tridiagonal"]
FAMILY += ["eig_banded", "eigvals_banded"]


def outcome(function, *arguments, **options):
    """The shapes and dtypes of the results, or the type of the exception."""
    try:
        results = function(*arguments, **options)
    except (TypeError, ValueError) as error:
        return type(error)
    return [(x.shape, x.dtype) for x in ([results] if hasattr(results, "shape") else results)]


def assert_same_outcome(name, *arguments, **options):
    ours, theirs = (outcome(getattr(x, name), *arguments, **options) for x in (stedc, scipy.linalg))
    assert ours == theirs, (name, options)


@pytest.mark.parametrize("name", FAMILY)
def test_signatures_are_scipys_plus_stages_and_device(name):
    ours, theirs = (
        [(p.name, p.kind, p.default) for p in inspect.signature(f).parameters.values()]
        for f in (getattr(stedc, name), getattr(scipy.linalg, name))
    )
    own = ["sigma"] * (name in ("eigh", "eigvalsh")) + ["stages", "device"]
    assert ours == theirs + [(x, inspect.Parameter.KEYWORD_ONLY, None) for x in own]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("dtype", "?bBhHiIlLefdgFDG")
def test_dtypes_are_scipys(dtype):
    a = np.eye(3, dtype=dtype)
    assert_same_outcome("eigh", a)
    assert_same_outcome("eigvalsh", a, np.eye(3, dtype="f"))
    assert_same_outcome("eigh", np.eye(3, dtype="F"), a)
    assert_same_outcome("eigh_tridiagonal", a[0], a[0, 1:])
    assert_same_outcome("eig_banded", a[:2])


@pytest.mark.parametrize("b", [None, np.eye(3)])
@pytest.mark.parametrize("driver", [None, "ev", "evd", "evr", "evx", "gv", "gvd", "gvx", "qr"])
def test_dense_drivers_are_validated_as_by_scipy(b, driver):
    for subset in {}, {"subset_by_index": [0, 2]}, {"subset_by_value": [1.5, np.inf]}:
        assert_same_outcome("eigh", np.diag([1.0, 2, 3]), b, driver=driver, **subset)


@pytest.mark.parametrize("driver", ["auto", "stemr", "sterf", "stebz", "stev", "stevd", "qr", 1])
@pytest.mark.parametrize("name", ["eigh_tridiagonal", "eigvalsh_tridiagonal"])
def test_tridiagonal_drivers_are_validated_as_by_scipy(name, driver):
    for select in "aiv":
        options = {"select": select, "select_range": (0, 2), "lapack_driver": driver}
        assert_same_outcome(name, [1.0, 3, 5], [0.5, 0.5], **options)


@pytest.mark.parametrize(
    "arguments",
    [
        {"a": 1.0},
        {"a": np.ones((2, 3))},
        {"a": np.eye(3, dtype=object)},
        {"a": scipy.sparse.eye_array(3)},
        {"a": one_triangle(np.eye(3), True)},
        {"a": one_triangle(np.eye(3), True), "check_finite": False},
        {"a": np.zeros((0, 0)), "subset_by_index": [0, 1]},
        {"b": one_triangle(np.eye(3), True)},
        {"b": np.eye(2)},
        {"b": np.ones(3)},
        {"b": -np.eye(3)},
        {"b": np.eye(3), "type": 0},
        {"type": 0},
        {"subset_by_index": [0.0, 1.0]},
        {"subset_by_index": [0, 3]},
        {"subset_by_index": [1]},
        {"subset_by_value": [1, 1]},
        {"subset_by_value": [np.nan, 1]},
        {"subset_by_value": [5, 6]},
        {"subset_by_value": [0, 1], "subset_by_index": [0, 1]},
    ],
)
def test_odd_arguments_end_as_in_scipy(arguments):
    assert_same_outcome("eigh", **{"a": np.eye(3)} | arguments)


@pytest.mark.parametrize("lower", [True, False])
def test_batches_of_matrices_and_of_pencils(device, lower):
    a, b = indefinite(7, "complex64", 3), definite(7, "complex64", 1, condition=4)[0]
    given_a, given_b = (move(one_triangle(x, lower), device) for x in (a, b))
    options = {"lower": lower, "check_finite": False, "device": device}
    assert_contract(a, *map(host, stedc.eigh(given_a, **options)))
    w, v = stedc.eigh(given_a, given_b, type=3, **options)
    assert_pencil(a, b, w, v, 3)
    assert_spectrum(stedc.eigvalsh(given_a, given_b, type=3, **options), host(w))


def test_a_range_of_values_may_sit_at_other_indices_in_each_matrix(device):
    a = move(np.array([np.diag([1, 2, 3, 4]), np.diag([2, 3, 4, 5])], np.float32), device)
    w, v = stedc.eigh(a, subset_by_value=(1, 3), device=device)
    assert w.tolist() == [[2, 3], [2, 3]]
    assert_same_bits(abs(v), np.array([np.eye(4)[:, 1:3], np.eye(4)[:, :2]], np.float32))
    assert stedc.eigvalsh(a, subset_by_value=(-1e300, 1e300), device=device).shape == (2, 4)


def test_a_shorter_range_of_values_ends_in_infinity_and_zero_vectors(device):
    d = np.array([[1, 2, 3, 4], [-1, 0, 0, 2], [5, 6, 7, 8]], np.float32)
    a, expected = move(d[:, None] * np.eye(4, dtype=d.dtype), device), np.zeros((3, 4, 2), d.dtype)
    expected[0, 0, 0] = expected[0, 1, 1] = expected[1, 3, 0] = 1
    select = {"select": "v", "select_range": (0, 2), "device": device}
    for w, v in [
        stedc.eigh(a, subset_by_value=(0, 2), device=device),
        stedc.eigh_tridiagonal(d, 0 * d[:, 1:], **select),
        stedc.eig_banded(d[:, None], **select),
    ]:
        assert_same_bits(w, np.float32([[1, 2], [2, np.inf], [np.inf, np.inf]]))
        assert_same_bits(abs(v), expected)
    assert stedc.eigvalsh(a, subset_by_value=(8, 9), device=device).shape == (3, 0)
    assert stedc.eigvalsh(a[:0], subset_by_value=(0, 9), device=device).shape == (0, 0)


def test_an_indefinite_b_is_named_and_left_unchanged(device):
    b = np.diag([1.0, 1, -1])
    given = move(b.copy(), device)
    with pytest.raises(np.linalg.LinAlgError, match="leading minor of order 3"):
        stedc.eigh(move(indefinite(3), device), given, device=device)
    assert_same_bits(given, b)
