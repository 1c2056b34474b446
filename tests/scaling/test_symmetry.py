"""The check that a matrix is Hermitian."""

import numpy as np
import pytest

from stedc.arrays import move
from stedc.constants import NOT_FINITE, NOT_HERMITIAN
from tests.support.checks import host


@pytest.mark.parametrize("n", [3, 37, 261])
def test_one_entry_anywhere_makes_a_matrix_not_hermitian(stages, n):
    places = [(0, 1), (n - 1, 0), (n - 2, n - 1), (n // 2, n - 1), (n - 1, n - 1)]
    a = np.ones((len(places) + 1, n, n), np.complex64)
    for x, place in zip(a, places, strict=False):
        x[place] += 0.01j
    info = host(stages.check_hermitian(move(a, stages.device), 2.0**-23))
    assert info.tolist() == [NOT_HERMITIAN] * len(places) + [0]


@pytest.mark.parametrize("scale", [1, 1e-41, 1e37])
def test_a_large_matrix_is_judged_by_its_rows_whatever_its_diagonal(stages, scale):
    a = np.ones((6, 70, 70), np.float32)
    a[1:3] -= np.eye(70, dtype=a.dtype)
    a[2, 69, 3], a[3, 40, 69], a[4, 3, 40] = 1.1, 1.1, np.nan
    a[5] = np.eye(70) + 1e-6 * np.tri(70, k=-1) / min(scale * 1e37, 1)
    info = host(stages.check_hermitian(move(a * np.float32(scale), stages.device), 2.0**-23))
    assert info.tolist() == [0, 0, NOT_HERMITIAN, NOT_HERMITIAN, NOT_FINITE, NOT_HERMITIAN]
