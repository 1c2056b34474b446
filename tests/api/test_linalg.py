import numpy as np
import pytest

from stedc import linalg
from stedc.arrays import move
from stedc.reference import matrix
from tests.support.checks import DTYPES, assert_contract, assert_spectrum

both = pytest.mark.parametrize("function", [linalg.eigh, linalg.eigvalsh])


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("uplo", ["L", "U", "u"])
def test_results_are_numpys(device, dtype, uplo):
    lower, upper = (matrix("gaussian", 7, batch=2, dtype=dtype, seed=seed) for seed in (0, 1))
    a = np.tril(lower, -1) + np.triu(upper, 1)
    read = np.tril(a) if uplo == "L" else np.triu(a)
    expected = np.linalg.eigh(a, uplo)

    found = linalg.eigh(move(a, device), uplo, device=device)
    assert found._fields == expected._fields
    assert [x.dtype for x in found] == [x.dtype for x in expected]
    assert_contract(move(read + read.conj().mT, device), *found)
    assert_spectrum(linalg.eigvalsh(move(a, device), uplo, device=device), expected.eigenvalues)


def test_the_lower_triangle_is_the_default(device):
    a = move(np.array([[1.0, 7], [0, 2]]), device)
    assert linalg.eigh(a, device=device).eigenvalues.tolist() == [1, 2]
    assert linalg.eigvalsh(a, device=device).tolist() == [1, 2]


def test_empty_matrices(device):
    a = move(np.zeros((2, 0, 0)), device)
    assert [x.shape for x in linalg.eigh(a, device=device)] == [(2, 0), (2, 0, 0)]
    assert linalg.eigvalsh(a, device=device).shape == (2, 0)


@both
@pytest.mark.parametrize(
    ("a", "message"),
    [
        ([[np.nan]], "the matrix contains NaN"),
        ([np.eye(2), np.full((2, 2), 1e308)], "matrix 1 has an eigenvalue that overflows"),
        ([[1.0, 2.0]], "square"),
    ],
)
def test_failures_raise(device, function, a, message):
    with pytest.raises(np.linalg.LinAlgError, match=message):
        function(move(np.array(a), device), device=device)


@both
@pytest.mark.parametrize("uplo", ["", "X", "lower", True])
def test_a_bad_triangle(function, uplo):
    with pytest.raises(ValueError, match="UPLO"):
        function(np.eye(2), uplo)
