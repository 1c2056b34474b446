import numpy as np
import pytest

from stedc import eig_banded, eigh_tridiagonal, syevd, watch
from stedc.arrays import move
from stedc.reference import NAMES, matrix
from stedc.stock import stock_stages
from tests.support.checks import DTYPES, assert_same_bits, assert_subset, gallery, host

HARD = ["gaussian", "eig7", "leaderboard_clustered", "leaderboard_rankdef", "glued_wilkinson"]

dtypes = pytest.mark.parametrize("dtype", DTYPES)


def solve(a, device, subset, **options):
    return tuple(
        map(host, syevd(move(a, device), subset_by_index=subset, device=device, **options))
    )


@dtypes
@pytest.mark.parametrize(
    ("n", "subset"), [(1, (0, 0)), (2, (1, 1)), (7, (2, 4)), (37, (0, 0)), (37, (9, 36))]
)
def test_the_contract_on_hard_matrices(device, dtype, n, subset):
    a = gallery(n, dtype, HARD)
    w, v, info = solve(a, device, subset)
    assert (w.dtype, v.dtype, info.any()) == (a.real.dtype, a.dtype, False)
    assert_subset(a, w, v, *subset, HARD)

    values, none, _ = solve(a, device, subset, vectors=False)
    assert none is None
    assert_subset(a, values, v, *subset, HARD)


@dtypes
def test_the_contract_on_the_gallery(dtype):
    a = gallery(100, dtype)
    assert_subset(a, *solve(a, "cpu", (10, 59))[:2], 10, 59, NAMES)


@pytest.mark.parametrize("batch", [(), (0,), (2, 1, 3)])
def test_batch_shapes(device, batch):
    a = matrix("gaussian", 19, batch=int(np.prod(batch))).reshape(*batch, 19, 19)
    w, v, info = solve(a, device, np.array([3, 5]))
    assert (w.shape, v.shape, info.shape) == ((*batch, 3), (*batch, 19, 3), batch)
    assert_subset(a, w, v, 3, 5)


def test_the_whole_range_is_no_subset(device):
    a = matrix("gaussian", 19)
    for found, expected in zip(solve(a, device, (0, 18)), solve(a, device, None), strict=True):
        assert_same_bits(found, expected)


def test_a_bad_matrix_fails_alone(device):
    a = matrix("gaussian", 37, batch=3)
    healthy = solve(a, device, (4, 8))
    a[1, 5, 2] = np.nan
    w, v, info = solve(a, device, (4, 8))
    assert info.tolist() == [0, -1, 0]
    assert np.isnan(w[1]).all() and np.isnan(v[1]).all()
    assert_same_bits(w[::2], healthy[0][::2])
    assert_same_bits(v[::2], healthy[1][::2])


@pytest.mark.parametrize(
    "call",
    [
        lambda **options: eigh_tridiagonal(np.arange(30.0), np.ones(29), **options),
        lambda **options: eig_banded(np.ones((3, 30)), **options),
    ],
    ids=["tridiagonal", "banded"],
)
def test_a_selection_by_index_forms_no_other_vectors(monkeypatch, call):
    lean = watch(
        stock_stages("cpu"),
        lambda name, *_: name == "vectors" and pytest.fail("all vectors were formed"),
    )
    monkeypatch.setattr("stedc.stock.stock_stages", lambda device: lean)
    assert call(select="i", select_range=(3, 4))[1].shape == (30, 2)


@pytest.mark.parametrize(
    ("subset", "message"),
    [
        ((0, 3), "out of bounds for n = 3"),
        ((-1, 1), "out of bounds"),
        ((2, 1), "lo <= hi"),
        ((0.0, 1.0), "two integers"),
        ((0, 1, 2), "two integers"),
        ((0, None), "two integers"),
        (1, "two integers"),
        (slice(0, 2), "two integers"),
    ],
)
def test_a_bad_subset_leaves_the_input_intact(subset, message):
    a = np.ones((3, 3))
    with pytest.raises(ValueError, match=message):
        syevd(a, subset_by_index=subset, overwrite_a=True)
    assert (a == 1).all()
