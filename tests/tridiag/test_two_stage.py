"""The NumPy reduction to a band, and the two stages together."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from stedc import syevd
from stedc.reference import NAMES, matrix
from stedc.reference.checks.stages import check_to_band
from stedc.reference.ratios import LIMIT
from stedc.stock import stock_stages
from stedc.tridiag.two_stage import reduction as two_stage
from stedc.tridiag.two_stage.band import reduce_to_band
from tests.support.checks import (
    DTYPES,
    assert_contract,
    assert_same_bits,
    assert_sound,
    assert_subset,
    gallery,
)

FAMILIES = ["gaussian", "eig7", "leaderboard_rankdef", "leaderboard_graded", "toeplitz", "zero"]

dtypes = pytest.mark.parametrize("dtype", DTYPES)


def two_stages(bandwidth):
    reduction = partial(two_stage.tridiagonalize, bandwidth=bandwidth)
    return replace(stock_stages("cpu"), tridiagonalize=reduction)


@dtypes
@pytest.mark.parametrize(
    ("n", "b"), [(1, 1), (3, 4), (5, 4), (6, 4), (12, 4), (13, 4), (9, 1), (110, 3), (99, 32)]
)
def test_the_band_beside_geqrf(dtype, n, b):
    rows = check_to_band(gallery(n, dtype, FAMILIES), b)
    assert [r.measure for r in rows] == ["residual", "orthogonality", "eigenvalues", "invariants"]
    assert max(r.lapack for r in rows) <= LIMIT
    assert_sound({r.measure: r.ours for r in rows}, {r.measure: r.lapack for r in rows})


def test_a_faulty_band_is_noticed():
    def faulty(a, b, vectors):
        banded = reduce_to_band(a, b, vectors)
        banded.band[:, 3, b] *= 1 + 1e-9
        return banded

    rows = check_to_band(matrix("gaussian", 20), 4, faulty)
    assert [r.measure for r in rows if r.ours > LIMIT] == ["residual", "eigenvalues"]


@dtypes
@pytest.mark.parametrize(("n", "b"), [(1, 32), (2, 1), (20, 32), (41, 3), (75, 32)])
def test_the_contract_on_the_gallery(dtype, n, b):
    a = gallery(n, dtype)
    w, v, _ = syevd(a, stages=two_stages(b))
    assert_contract(a, w, v, NAMES)


@dtypes
def test_values_alone_and_a_subset(dtype):
    a, stages = gallery(50, dtype, FAMILIES), two_stages(8)
    w, v, _ = syevd(a, subset_by_index=(5, 20), stages=stages)
    assert_subset(a, w, v, 5, 20, FAMILIES)
    assert_same_bits(syevd(a, vectors=False, stages=stages).w[:, 5:21], w)
    assert two_stage.tridiagonalize(np.zeros_like(a), vectors=False).q is None


@pytest.mark.parametrize("bandwidth", [0, 65])
def test_a_bad_bandwidth(bandwidth):
    with pytest.raises(ValueError, match="bandwidth must be from 1 to 64"):
        two_stage.tridiagonalize(np.zeros((1, 3, 3)), bandwidth=bandwidth)
