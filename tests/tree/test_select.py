import pytest

from stedc.reference.checks.intermediates import run_stage, tree_intermediates
from stedc.reference.checks.judges import merges
from stedc.stock import stock_stages
from stedc.tree import select
from tests.support.checks import assert_sound
from tests.support.tree_inputs import N, leaf_sizes, real_dtypes, tree, tridiagonals


def assert_selects(stages, kept, columns):
    problem = tuple(level.merge for level in kept.levels), kept.leaves_v, columns
    v = run_stage(stages.select, stages.device, *problem)
    batch = len(kept.torn.info)
    assert v.shape == (batch, kept.torn.d.size // batch, columns.stop - columns.start)
    assert v.dtype == kept.leaves_v.dtype
    assert_sound(merges.select(*problem, v))


@real_dtypes
@leaf_sizes
@pytest.mark.parametrize(("start", "stop"), [(0, 1), (N - 1, N), (20, 53), (0, N)])
def test_columns_beside_those_of_all_the_vectors(stages, leaf_size, dtype, start, stop):
    assert_selects(stages, tree(stages, leaf_size, dtype), slice(start, stop))


@real_dtypes
@pytest.mark.parametrize("levels", [0, 1])
def test_the_lowest_trees(stages, dtype, levels):
    kept = tree_intermediates(*tridiagonals(7 + levels * 2, dtype), stock_stages("cpu"))
    assert len(kept.levels) == levels
    assert_selects(stages, kept, slice(2, 5))


@real_dtypes
@pytest.mark.parametrize("columns", [slice(30, 32), slice(30, 43)], ids=["narrow", "wide"])
def test_strips_that_do_not_divide_a_merge(monkeypatch, dtype, columns):
    monkeypatch.setattr(select, "STRIP", 7)
    stages = stock_stages("cpu")
    assert_selects(stages, tree(stages, None, dtype), columns)
