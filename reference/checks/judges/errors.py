"""What the judges share."""

from typing import TypeAlias

import numpy as np

from stedc.arrays import move, namespace, widen
from stedc.records import Array
from stedc.reference import ratios
from stedc.reference.extended import Extended
from stedc.reference.ratios import norm

Errors: TypeAlias = dict[str, float]


def worst(errors: Array) -> float:
    """The largest magnitude: 0 of none, and infinity if any is NaN."""
    largest = float(np.abs(errors).max()) if namespace(errors).size(errors) else 0.0
    return np.inf if np.isnan(largest) else largest


class Ratio(float):
    """The worst of some errors in units of size × eps. `each` has all, in eps, on the host."""

    each: Array

    def __new__(cls, errors: Array, size: Array = 1) -> "Ratio":
        errors, size = move(errors, "cpu"), move(size, "cpu")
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
    return bool((np.sort(index) == namespace(index).arange(index.shape[-1])).all())


def differ_by_phases(v: Array, expected: Array) -> bool:
    """Whether each column of v is the expected one times a unit number, entry by entry."""
    limits, wide = np.finfo(v.dtype), widen(expected)
    overlaps = (wide.conj() * v).sum(axis=1, keepdims=True)
    turned = wide * (overlaps / np.where(overlaps == 0, 1, abs(overlaps)))
    differs = abs(v - turned) > 8 * float(limits.eps) * abs(wide) + float(limits.tiny)
    return not (differs | (np.isnan(v) != np.isnan(expected))).any()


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
    batch, n = d.shape
    t = namespace(d).zeros((batch, n * n))
    t[:, :: n + 1] = widen(d)
    t[:, 1 :: n + 1] = t[:, n :: n + 1] = widen(e)
    return t.reshape(batch, n, n)


def rank_one(rho: Array, z: Extended) -> Extended:
    """rho z zᵀ, for rho (merges,) and z (merges, size)."""
    return (z * rho[:, None])[:, :, None] * z[:, None]
