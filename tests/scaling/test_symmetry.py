"""The check that a matrix is Hermitian."""

import numpy as np
import pytest

from stedc.arrays import move
from stedc.constants import NOT_HERMITIAN
from tests.support.checks import host


@pytest.mark.parametrize("n", [3, 37, 261])
def test_one_entry_anywhere_makes_a_matrix_not_hermitian(stages, n):
    places = [(0, 1), (n - 1, 0), (n - 2, n - 1), (n // 2, n - 1), (n - 1, n - 1)]
    a = np.ones((len(places) + 1, n, n), np.complex64)
    for x, place in zip(a, places, strict=False):
        x[place] += 0.01j
    info = host(stages.check_hermitian(move(a, stages.device), 2.0**-23))
    assert info.tolist() == [NOT_HERMITIAN] * len(places) + [0]
