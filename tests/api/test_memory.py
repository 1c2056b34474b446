"""The NumPy stages hold nothing of size n² unless all eigenvectors are wanted."""

import tracemalloc

import numpy as np
import pytest

from stedc import eigh_tridiagonal, eigvals_banded


def peak_entries(solve, n):
    """The most float64 entries that are allocated at once, for diagonals that deflate little."""
    diagonals = 1 + np.random.default_rng(0).standard_normal((9, n)) / n
    tracemalloc.start()
    try:
        solve(diagonals)
        return tracemalloc.get_traced_memory()[1] / 8
    finally:
        tracemalloc.stop()


def tridiagonal(**options):
    return lambda x: eigh_tridiagonal(x[0], x[1, 1:], **options)


def test_the_measure_sees_all_eigenvectors():
    assert peak_entries(tridiagonal(), 512) > 512**2


@pytest.mark.parametrize(
    ("solve", "n", "entries_per_row"),
    [
        (tridiagonal(eigvals_only=True), 2048, 200),
        (tridiagonal(select="i", select_range=(100, 131)), 4096, 1000),
        (eigvals_banded, 1024, 300),
    ],
    ids=["values", "subset", "band"],
)
@pytest.mark.sampled(every=3)
def test_memory_grows_with_n_and_not_with_its_square(solve, n, entries_per_row):
    half, whole = peak_entries(solve, n // 2), peak_entries(solve, n)
    assert whole < entries_per_row * n
    assert whole < 2.3 * half
