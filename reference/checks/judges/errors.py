"""What the judges share."""

from typing import TypeAlias

import numpy as np

from stedc.records import Array
from stedc.reference import ratios
from stedc.reference.ratios import norm, widen

Errors: TypeAlias = dict[str, float]


def worst(errors: Array) -> float:
    """The largest magnitude: 0 of none, and infinity if any is NaN."""
    largest = float(np.abs(errors).max(initial=0))
    return np.inf if np.isnan(largest) else largest


class Ratio(float):
    """The worst of some errors in units of size × eps. `each` keeps them all, in eps."""

    each: Array

    def __new__(cls, errors: Array, size: Array = 1) -> "Ratio":
        ratio = super().__new__(cls, worst(errors))
        ratio.each = np.where(np.isnan(errors), np.inf, np.abs(errors) * size)
        return ratio


def per_size(errors: Array, size: Array, eps: float) -> Ratio:
    return Ratio(errors / (size * eps), size)


def in_eps(error: float) -> float:
    """A judge's error in the one unit in which stages and levels can be compared."""
    return worst(error.each) if isinstance(error, Ratio) else error


def orthogonality(v: Array) -> Ratio:
    return Ratio(ratios.orthogonality(v), v.shape[-2])


def holds(*conditions: Array) -> float:
    """The error of invariants: 0 or infinity."""
    return 0.0 if all(np.all(condition) for condition in conditions) else np.inf


def ascends(w: Array) -> bool:
    return bool((w[..., :-1] <= w[..., 1:]).all())


def is_permutation(index: Array) -> bool:
    return bool((np.sort(index) == np.arange(index.shape[-1])).all())


def differ_by_phases(v: Array, expected: Array) -> bool:
    """Whether each column of v is the expected one times a unit number, entry by entry."""
    limits, wide = np.finfo(v.dtype), widen(expected)
    phases = np.sign(np.vecdot(wide.mT, v.mT))[:, None]
    return not (abs(v - wide * phases) > 8 * limits.eps * abs(wide) + limits.tiny).any() and bool(
        np.array_equal(np.isnan(v), np.isnan(expected))
    )


def eps_of(x: Array) -> float:
    return float(np.finfo(x.dtype).eps)


def block_error(difference: Array, block: Array, eps: float) -> Ratio:
    """‖difference‖ / (size eps max(‖block‖, 1)), for blocks of a matrix scaled to a norm near 1.

    A tiny block need only be solved to the accuracy of the whole.
    """
    return per_size(norm(difference) / np.maximum(norm(block), 1), block.shape[-1], eps)


def hermitian(a: Array) -> Array:
    """The Hermitian matrices that the lower triangles of a stand for."""
    below = np.tril(a, -1)
    return below + below.mT.conj() + np.triu(np.tril(a.real))


def dense_tridiagonal(d: Array, e: Array) -> Array:
    """The float64 matrices with diagonals d (batch, n) and e (batch, n - 1)."""
    t, i = np.zeros((*d.shape, d.shape[1])), np.arange(d.shape[1])
    t[:, i, i] = d
    t[:, i[1:], i[:-1]] = t[:, i[:-1], i[1:]] = e
    return t
