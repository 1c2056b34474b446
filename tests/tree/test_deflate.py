import numpy as np
import pytest
import scipy.linalg

import stedc
from stedc.arrays import move
from stedc.drivers import stevd
from stedc.records import RankOne
from stedc.reference import matrix
from stedc.reference.checks.intermediates import run_stage, tree_intermediates
from stedc.reference.checks.judges import merges
from stedc.reference.lapack.deflation import deflate as laed2
from stedc.stock import stock_stages
from stedc.tree.deflate import Limits
from tests.support.checks import assert_sound
from tests.support.tree_inputs import leaf_sizes, real_dtypes, tree


def deflate(stages, dtype, poles, z, rho=1, count=None):
    """One merge, judged, and with `count` survivors: by default, those that laed2 finds."""
    size, z = len(z), np.divide(z, np.linalg.norm(z))
    ends = np.random.default_rng(0).uniform(-1, 1, (2, size))
    fields = (np.array([x], dtype) for x in (poles, z, rho, ends))
    update = RankOne(*fields, np.arange(size, dtype=np.int32)[None])
    deflation = run_stage(stages.deflate, stages.device, update)
    assert_sound(merges.deflate(update, deflation))
    assert deflation.equation.count == (count or laed2(update).equation.count)
    return deflation


@real_dtypes
@leaf_sizes
def test_backward_error(stages, leaf_size, dtype):
    for level in tree(stages, leaf_size, dtype).levels:
        update = level.merge.update
        deflation = run_stage(stages.deflate, stages.device, update)
        assert_sound(merges.deflate(update, deflation))


@real_dtypes
@leaf_sizes
def test_count_beside_laed2(stages, leaf_size, dtype):
    for level in tree(stages, leaf_size, dtype).levels:
        # Where the poles and rho all have about one size, laed2's rule is ours within a factor.
        poles, z, rho, ends, source = level.merge.update
        update = RankOne(0.875 + poles / 32, z, (rho > 0).astype(dtype), ends, source)
        ours = run_stage(stages.deflate, stages.device, update).equation.count
        stricter = run_stage(stages.deflate, stages.device, update, 1.0).equation.count
        looser = run_stage(stages.deflate, stages.device, update, 8.0).equation.count
        theirs = laed2(update).equation.count
        assert ((looser <= theirs) & (theirs <= stricter) & (ours <= stricter)).all()


@real_dtypes
def test_nothing_deflates(stages, dtype):
    deflation = deflate(stages, dtype, [0, 0.25, 0.5, 1], [1, -1, 1, -1])
    assert deflation.equation.z.tolist() == [[0.5] * 4]


@real_dtypes
def test_a_negligible_z_deflates_as_it_is(stages, dtype):
    deflation = deflate(stages, dtype, [0, 0.25, 0.5, 1], [1, np.finfo(dtype).eps, -1, 0])
    assert deflation.survivor.tolist() == [[0, -1, 1, -1]]
    assert deflation.values[0, 2:].tolist() == [0.25, 1]


@real_dtypes
@pytest.mark.parametrize("z", [0, 1e-20, 1e-9])
def test_a_huge_pole_that_has_split_off_deflates_alone(stages, dtype, z):
    eps = np.finfo(dtype).eps
    deflation = deflate(stages, dtype, [-1, eps, 2 * eps, 3 * eps], [z, 1, 1, 1], eps, count=3)
    assert deflation.values[0, 3] == -1


@real_dtypes
def test_small_poles_stay_apart_beside_a_large_one(stages, dtype):
    tiny = np.finfo(dtype).eps ** 2
    z = [*[tiny**0.5] * 3, 1]
    assert deflate(stages, dtype, [tiny, 2 * tiny, 3 * tiny, 1], z, count=4).equation.count == 4


@real_dtypes
def test_a_rotation_leaves_a_small_pole_its_digits(stages, dtype):
    limits = Limits.of(0.0, np.dtype(dtype))
    poles = np.array([1, 1.25], dtype) * limits.smallest_gap / 4
    deflation = deflate(stages, dtype, [*poles, 1], [1e-6, 1, 1], count=2)
    assert deflation.values[0, 2] == pytest.approx(poles[0], rel=1e-6, abs=0)


@real_dtypes
def test_everything_deflates_without_coupling(stages, dtype):
    deflation = deflate(stages, dtype, [0, 0, 0.5, 1], [1, 1, 1, 1], rho=0)
    assert deflation.values.tolist() == [[0, 0, 0.5, 1]]


@real_dtypes
def test_a_chain_of_equal_poles_leaves_one_survivor(stages, dtype):
    deflation = deflate(stages, dtype, [0, 0.5, 0.5, 0.5, 0.5, 1], [1, -2, 0, 3, -1, 1])
    assert deflation.survivor.tolist() == [[0, 1, -1, 1, 1, 2]]
    assert deflation.values[0, 3:].tolist() == [0.5] * 3


@real_dtypes
def test_a_rotation_reorders_the_deflated_values(stages, dtype):
    # The rotation at position 2 deflates a value near 0.5, below the one deflated at position 1.
    eps = np.finfo(dtype).eps
    deflation = deflate(stages, dtype, [0.5, 0.505, 0.51, 1], [50 * eps, 0, 1, 1])
    assert deflation.position[0, 2:].tolist() == [2, 1]


@real_dtypes
def test_close_poles_on_either_side_of_a_warps_edge(cuda, either_order, dtype):
    poles, z = np.linspace(0, 1, 100), np.ones(100)
    for edge in 32, 64, 96:
        poles[edge + 1], z[edge] = poles[edge - 1], 0
        poles[edge] = poles[edge - 1]
    assert deflate(stock_stages(cuda), dtype, poles, z).equation.count == 94


@real_dtypes
def test_a_chain_steps_over_a_negligible_z_in_the_next_warp(cuda, either_order, dtype):
    # Pole 31 is close to 33, which has a large z, but not to 32, whose z is just negligible.
    tolerance = 4 * np.finfo(dtype).eps
    poles = [*np.linspace(0.25, 0.5, 31), 0.875, 1, 1]
    z = [*[0.1] * 31, 2 * tolerance, 0.9 * tolerance, 0.83]
    deflation = deflate(stock_stages(cuda), dtype, poles, z, rho=1)
    assert deflation.survivor[0, 31:].tolist() == [31, -1, 31]


@real_dtypes
def test_two_rotated_values_sink_below_one_that_stays(cuda, either_order, dtype):
    # The deflated values start in the order 6, 3, 5 (in ulps above ½): two passes to sort.
    eps = np.finfo(dtype).eps
    poles, z = [*(0.5 + np.array([0, 6, 6, 6]) * eps / 2), 1], [1, 0, 1, 1, 1]
    assert deflate(stock_stages(cuda), dtype, poles, z).position[0, 2:].tolist() == [2, 3, 1]


@real_dtypes
@pytest.mark.parametrize("size", [36, 68, 100])
def test_a_rotated_value_sinks_below_all_others(cuda, either_order, dtype, size):
    poles = [*np.linspace(0.5, 0.51, size - 1), 1]
    z = [50 * np.finfo(dtype).eps, *[0] * (size - 3), 1, 1]
    deflation = deflate(stock_stages(cuda), dtype, poles, z)
    assert deflation.position[0, 2:].tolist() == [size - 2, *range(1, size - 2)]


@real_dtypes
def test_the_root_of_a_random_tridiagonal_matrix_deflates_as_in_lapack(stages, dtype):
    d, e = np.random.default_rng(0).standard_normal((2, 512)).astype(dtype)
    merges = tree_intermediates(d[None], e[None, :-1], stages).levels[-1].merge
    ours, theirs = merges.deflation.equation.count, laed2(merges.update).equation.count
    assert ours <= 1.2 * theirs < 512 / 4


@real_dtypes
def test_the_small_eigenvalues_of_eig7_are_told_apart(stages, dtype):
    n, eps = 128, np.finfo(dtype).eps
    w = stedc.syevd(matrix("eig7", n, dtype=dtype), stages=stages).w
    assert abs(move(w, "cpu") - np.r_[np.arange(1, n) * eps, 1]).max() <= 6 * eps


def test_a_tiny_block_that_has_split_off_keeps_its_digits(stages):
    d, e = np.random.default_rng(0).uniform(1, 2, (2, 64))
    d[32:], e[32:], e[31] = d[:32] * 2.0**-70, e[:32] * 2.0**-70, 0
    w = move(stevd(d[None], e[None, :-1], stages=stages).w, "cpu")
    expected = scipy.linalg.eigvalsh_tridiagonal(d[:32], e[:31])
    assert abs(w[abs(w) < 2.0**-60] * 2.0**70 - expected).max() <= 1e-14
