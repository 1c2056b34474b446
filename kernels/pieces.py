"""Keeps the workspace within three times the input plus 64 MB, by solving a batch in pieces."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from stedc.kernels import routes
from stedc.kernels.scaling import real_dtype
from stedc.kernels.source import ceil_div
from stedc.kernels.whole import new_solution
from stedc.records import Array
from stedc.status import Solution
from stedc.tree.tear import tree_shape

ALLOWANCE = 48 << 20  # the rest of the 64 MB covers what does not grow with the batch
RECORD_WORDS = 64  # for each row: d, e, tau and the records of two levels


def solve_in_pieces(
    solve: Callable[[Array], Solution], a: Array, vectors: bool, leaf_size: int
) -> Solution:
    batch, n, _ = a.shape
    length = piece_length(batch, n, a.dtype, vectors, leaf_size)
    if length == batch:
        return solve(a)
    out = new_solution(a, vectors)
    for start in range(0, batch, length):
        _copy_into(out, slice(start, start + length), solve(a[start : start + length]))
    return out


@lru_cache
def piece_length(batch: int, n: int, dtype: np.dtype, vectors: bool, leaf_size: int) -> int:
    if routes.warp_group(n, dtype.itemsize):
        return batch
    matrix = n * n * dtype.itemsize
    allowed, peak = 3 * batch * matrix + ALLOWANCE, peak_bytes(n, dtype, vectors, leaf_size)
    # In one piece the eigenvectors are the result. In several they are workspace, until copied.
    if batch * (peak - vectors * matrix) <= allowed:
        return batch
    return ceil_div(batch, ceil_div(batch, max(1, allowed // peak)))


def peak_bytes(n: int, dtype: np.dtype, vectors: bool, leaf_size: int) -> int:
    """A bound on what the staged route holds at once for one matrix, results included."""
    leaves, leaf = tree_shape(n, leaf_size)
    real, matrix = real_dtype(dtype).itemsize, n * n * dtype.itemsize
    tree_vectors = (leaves * leaf) ** 2 * real
    held = matrix + RECORD_WORDS * leaves * leaf * real
    if not vectors:
        return held + matrix // 4  # the panels of a matrix that is not resident
    block = routes.REFLECTOR_BLOCK
    blocked = (4 * n + 2 * block) * block * dtype.itemsize if n > block else 0
    return held + max(tree_vectors * 5 // 2, tree_vectors + matrix + blocked)


def _copy_into(out: Solution, piece: slice, solved: Solution) -> None:
    for whole, part in zip(out, solved, strict=True):
        if whole is not None:
            whole[piece] = part
