"""The kernels that sort rows, alone and fused with their neighbours, beside the NumPy stages."""

from dataclasses import replace

import numpy as np
import pytest

from stedc.arrays import move
from stedc.kernels.scaling import prepare, sort
from stedc.kernels.tuning.forcing import everywhere
from stedc.kernels.tuning.h100 import H100
from stedc.kernels.tuning.layouts import ColumnTimes, Team, TriangleTeam
from stedc.reference import matrix
from stedc.scaling.finish import orient
from stedc.scaling.scale import scale
from stedc.scaling.sort import restore_rows, sort_rows
from tests.support.checks import DTYPES, host

pytestmark = pytest.mark.parametrize("dtype", DTYPES)


def kinds(n, dtype):
    """Only the first three are sorted. In the third, a few far entries make small rows large."""
    rng, a = np.random.default_rng(0), matrix("gaussian", n, batch=7, dtype=dtype)
    sizes = rng.permuted(np.tile(np.logspace(0, -4, n), (7, 1)), axis=1)
    sizes[1], sizes[3] = np.sort(sizes[1]), 1
    a *= (sizes[:, :, None] * sizes[:, None]).astype(a.real.dtype)
    small = np.argsort(sizes, axis=1)
    a[2, small[2, :3], small[2, 3:6]] = a[2, small[2, 3:6], small[2, :3]] = 2
    a[4, small[4, 0], small[4, 1]] = a[4, small[4, 1], small[4, 0]] = 0
    a[5, 0, -1] = a[5, -1, 0] = 0
    a[6, 1, 2] = a[6, 2, 1] = np.inf
    return a


def assert_sorted(a, found, rows, part=np.asarray):
    expected = sort_rows(scale(a, True).a)
    assert (np.diff(expected.rows) < 0).any(axis=1).tolist() == [True] * 3 + [False] * 4
    np.testing.assert_array_equal(host(rows), expected.rows)
    np.testing.assert_array_equal(part(host(found)), part(expected.a))


def test_the_stage(either_order, dtype):
    a = kinds(70, dtype)
    assert_sorted(a, *sort.sort_rows(move(scale(a, True).a, "cuda")))


@pytest.mark.parametrize("lower", [True, False])
@pytest.mark.parametrize("layout", ["kept", "overwritten", "transposed and overwritten"])
@pytest.mark.parametrize("in_one_block", [True, False])
@pytest.mark.parametrize("team", [Team(8, 16, 12, 6), TriangleTeam(8, 8, 1, 1, 12, 12)])
def test_with_the_scaling(either_order, dtype, lower, layout, in_one_block, team):
    a = kinds(70, dtype)
    read = np.tri(70, dtype=bool) if lower else np.tri(70, dtype=bool).T
    given = np.where(read, a, np.nan)
    x = move(given.mT.copy(), "cuda").mT if "transposed" in layout else move(given.copy(), "cuda")
    tuning = replace(H100, prepared_up_to=70 * in_one_block)
    tuning = replace(tuning, teams=everywhere({team: ColumnTimes(1, 1, 1)}))
    scaled, rows = prepare.scale_and_sort(x, lower, layout != "kept", tuning=tuning)
    assert_sorted(a, scaled.a, rows, np.tril if isinstance(team, TriangleTeam) else np.asarray)
    assert host(scaled.info).tolist() == [0] * 6 + [-1]
    np.testing.assert_array_equal(host(scaled.exponent), scale(a, True).exponent)
    if layout == "kept":
        np.testing.assert_array_equal(host(x), given)


@pytest.mark.parametrize("upside_down", [False, True])
@pytest.mark.parametrize(("n", "k"), [(1, 1), (37, 37), (700, 21)])
def test_restoring_with_the_signs(either_order, dtype, n, k, upside_down):
    v = np.ascontiguousarray(matrix("gaussian", n, batch=2, dtype=dtype)[:, :, :k])
    v[1] = orient(v[1:].copy())[0]  # a matrix whose rows all stay is left to `finish`
    rows = np.int32([np.random.default_rng(0).permutation(n), np.arange(n)])
    expected = orient(restore_rows(v.copy(), rows)[:, :: -1 if upside_down else 1].copy())
    found = host(sort.restore_and_orient(move(v, "cuda").copy(), move(rows, "cuda"), upside_down))
    found = orient(found) if n == 1 and not upside_down else found
    np.testing.assert_allclose(found, expected, rtol=8 * np.finfo(dtype).eps)
    assert not found[:, 0].imag.any()
