import numpy as np
import pytest

from stedc.reference.checks.intermediates import run_stage
from stedc.reference.checks.judges import blocks
from stedc.tree.tear import tree_shape
from tests.support.checks import assert_sound
from tests.support.tree_inputs import leaf_sizes, real_dtypes, tridiagonals


@real_dtypes
@leaf_sizes
@pytest.mark.parametrize("n", [1, 2, 4, 5, 64, 77])
def test_mending_the_tears_restores_the_matrix(stages, leaf_size, dtype, n):
    d, e = (x * 1e20 for x in tridiagonals(n, dtype))
    leaf_size = leaf_size or stages.leaf_size
    torn = run_stage(stages.tear, stages.device, d, e, leaf_size)
    assert torn.d.shape[1] <= leaf_size
    assert_sound(blocks.tear(d, e, torn))


@real_dtypes
def test_a_split_is_relative_to_its_neighbours(stages, dtype):
    small = np.finfo(dtype).eps / 8
    d, e = np.array([[0.5, 0.5, 1e-3, 1e-3]], dtype), np.array([[small, 0.25, small]], dtype)
    assert run_stage(stages.tear, stages.device, d, e, 4).e.tolist() == [[0, 0.25, small, 0]]


def test_a_matrix_that_is_not_finite_is_flagged_and_made_harmless(stages):
    d, e = np.ones((3, 6)), np.ones((3, 5))
    d[0, 5], e[2, 0] = np.nan, np.inf
    torn = run_stage(stages.tear, stages.device, d, e, 4)
    assert torn.info.tolist() == [-1, 0, -1]
    assert np.isfinite([torn.d, torn.e]).all()


def test_tree_shapes():
    shapes = [tree_shape(n, 8) for n in (1, 8, 9, 16, 17, 100)]
    assert shapes == [(1, 1), (1, 8), (2, 5), (2, 8), (4, 5), (16, 7)]
    with pytest.raises(ValueError, match="leaf_size"):
        tree_shape(5, 1)


@real_dtypes
@pytest.mark.parametrize("diagonal", [1, 0])
@pytest.mark.parametrize("direction", [1, -1])
def test_a_tear_at_a_steep_step_spares_the_small_row(stages, dtype, diagonal, direction):
    s = np.repeat([1, 2.0**-20, 2.0**-20, 2.0**-20], 4)[::direction]
    d, e = (diagonal * s**2)[None].astype(dtype), (s[:-1] * s[1:] / 2)[None].astype(dtype)
    torn = run_stage(stages.tear, stages.device, d, e, 4)
    assert_sound(blocks.tear(d, e, torn))
    assert np.log2(torn.tilt[:3])[::direction].tolist() == [
        (16 if diagonal else 20) * direction,
        0,
        0,
    ]
    assert (abs(np.ldexp(torn.d.ravel(), torn.exponent)) <= 8 * s**2).all()
