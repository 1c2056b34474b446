"""A few of the tree's eigenvectors, without forming the others.

All of them are V = L U₁ U₂ … U_root, where L holds the leaves' eigenvectors and U_l the vectors of
the merges of level l, both block diagonal. Taken from the right, the product for k columns costs
O(n² k) and is never wider than k.
"""

from collections.abc import Sequence

import numpy as np

from stedc.records import Array, Merge
from stedc.tree.vectors import update_vectors

STRIP = 256  # columns of a U that exist at once, unless more eigenvectors than that are wanted


def select_vectors(merges: Sequence[Merge], leaves_v: Array, columns: slice) -> Array:
    """V[:, :, columns] as (batch, padded n, k), from the records of all levels, leaves up."""
    if not merges:
        return leaves_v[:, :, columns].copy()
    x = update_vectors(merges[-1], columns)
    batch, size, k = x.shape
    for merge in reversed(merges[:-1]):
        x = _multiply(merge, x.reshape(*merge.weights.shape, k))
    return (leaves_v @ x.reshape(len(leaves_v), -1, k)).reshape(batch, size, k)


def _multiply(merge: Merge, x: Array) -> Array:
    """U x for x (merges, size, k), a strip of U's columns at a time."""
    _, size, k = x.shape
    product, width = np.zeros_like(x), max(k, STRIP)
    for start in range(0, size, width):
        strip = slice(start, start + width)
        product += update_vectors(merge, strip) @ x[:, strip]
    return product
