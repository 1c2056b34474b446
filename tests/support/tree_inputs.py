"""Inputs for each stage of the tree, so that a stage is tested without the others of its set."""

from functools import cache

import numpy as np
import pytest

from stedc.reference.checks.intermediates import tree_intermediates
from stedc.reference.lapack import dense
from stedc.scaling.scale import scale
from stedc.stock import stock_stages
from tests.support.checks import REAL, gallery, with_leaves

# Between them: no deflation, each kind of it, all of it, grading, and splits.
FAMILIES = [
    "gaussian",
    "toeplitz",
    "glued_wilkinson",
    "eig7",
    "leaderboard_clustered",
    "definite_tridiagonal",
    "diagonal_even",
    "zero",
]
N = 77  # no leaf size of interest divides it, so the tree has padding

real_dtypes = pytest.mark.parametrize("dtype", REAL)
leaf_sizes = pytest.mark.parametrize("leaf_size", [4, None], ids=["leaf4", "stock"])


def tridiagonals(n, dtype):
    return dense.tridiagonalize(scale(gallery(n, dtype, FAMILIES), True).a)[:2]


def tree(stages, leaf_size, dtype):
    """Every intermediate of the NumPy tree, with the leaves that `stages` would have."""
    return _tree(leaf_size or stages.leaf_size, dtype)


@cache
def _tree(leaf_size, dtype):
    kept = tree_intermediates(*tridiagonals(N, dtype), with_leaves(stock_stages("cpu"), leaf_size))
    assert kept.levels, "the tests loop over these"
    return kept


def live(equation):
    return np.arange(equation.z.shape[1]) < equation.count[:, None]
