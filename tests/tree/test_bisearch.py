import numpy as np
import pytest

from stedc.arrays import move
from stedc.tree import bisearch
from stedc.tree.search import interleave, invert
from tests.support.checks import host


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("length", [0, 1, 2, 7, 8, 9, 100])
def test_counts_in_one_run_and_in_a_batch(device, length, strict, reverse):
    rng = np.random.default_rng(length)
    x = np.sort(rng.integers(0, 10, (2, 3, length))).astype(float)
    values = np.r_[-np.inf, np.arange(-1, 11, 0.5), np.inf]
    below = np.less if strict else np.less_equal
    expected = below(x[..., None, :], values[:, None]).sum(axis=-1)
    x, values = move(x[..., ::-1].copy() if reverse else x, device), move(values, device)

    def count(value, runs):
        return host(bisearch(value, runs, strict=strict, reverse=reverse)).tolist()

    assert count(values, x) == expected.tolist()
    assert count(values, x[1, 2]) == expected[1, 2].tolist()
    assert count(4.0, x) == expected[..., 11].tolist()
    assert count(4.0, x[1, 2]) == expected[1, 2, 11]


def test_each_run_has_its_own_values():
    assert bisearch([[2, 0], [9, 5]], [[1, 2, 3], [4, 5, 5]], strict=False).tolist() == [
        [2, 0],
        [3, 3],
    ]


def test_a_scalar_is_no_run():
    with pytest.raises(ValueError, match="dimension"):
        bisearch(1, 2, strict=True)


def test_interleaving_is_a_stable_sort():
    left, right = np.sort(np.random.default_rng(0).integers(0, 5, (2, 20, 9)))
    order = invert(np.hstack(interleave(left, right)))
    assert (order == np.argsort(np.hstack([left, right]), kind="stable")).all()
