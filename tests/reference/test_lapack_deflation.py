"""LAPACK's rule of deflation as a stage, and its own tree."""

import numpy as np
import pytest

import stedc
from stedc.reference import check_stages, matrix, spectrum, with_lapack
from stedc.reference.checks.judges import merges
from stedc.reference.lapack import deflation, dense
from tests.support.checks import assert_sound
from tests.support.tree_inputs import real_dtypes, tree

STOCK = stedc.stock_stages()


@real_dtypes
def test_laed2_leaves_a_sound_record(dtype):
    rotations = 0
    for level in tree(STOCK, 4, dtype).levels:
        found = deflation.deflate(level.merge.update)
        assert_sound(merges.deflate(level.merge.update, found))
        rotations += np.count_nonzero(found.gathered)
    assert rotations > 20


def test_lapacks_rule_loses_the_small_eigenvalues_that_ours_keeps():
    a, exact = matrix("eig7", 128), spectrum("eig7", 128)
    ours, theirs = (stedc.eigh(a, stages=x)[0] for x in (STOCK, with_lapack(STOCK, "deflate")))
    assert 5 * abs(ours / exact - 1).max() < abs(theirs / exact - 1).max()


@real_dtypes
@pytest.mark.parametrize("n", [26, 51, 131])
def test_its_own_tree_is_followed_to_the_last_bit(dtype, n):
    d, e = np.random.default_rng(n).standard_normal((2, 1, n)).astype(dtype)
    w, made = deflation.own_tree(d[0], e[0, 1:])
    np.testing.assert_array_equal(w, dense.solve_tree(d, e[:, 1:]).w[0])
    assert (made[-1].rows, len(made)) == (n, {26: 1, 51: 3, 131: 7}[n])


def test_it_splits_a_matrix_before_it_tears_it():
    d, e = np.full(100, 2.0), np.ones(99)
    e[[19, 59]] = 1e-17
    assert deflation.own_merges(d, e) == [(40, 20), (40, 20)]
    assert deflation.own_merges(d[:25], np.ones(24)) == []


def test_its_share_is_not_that_of_its_rule_on_our_padded_tree():
    rows = check_stages(np.full(66, 2.0), e=np.ones(65))
    shares = [(x.ours, x.lapack) for x in rows if x.measure == "share deflated"]
    assert shares[-1] == (0, 0.5)
    assert [theirs is None for _, theirs in shares] == [True, True, False, False]


def test_the_iterations_of_laed4_are_left_out():
    rows = check_stages(matrix("gaussian", 20), with_lapack(STOCK, "secular"), derived=False)
    assert {x[6:8] for x in rows if x.stage == "secular"} == {(None, None)}
    assert max(x.ours for x in rows) <= 10
