"""The differences between poles and roots, a cache-sized chunk at a time."""

from collections.abc import Iterator

import numpy as np

from stedc.records import Array, Secular

CHUNK_ENTRIES = 1 << 15


def live_roots(equation: Secular) -> tuple[Array, Array]:
    """(merge, index) of every root of every merge, flat."""
    merge, index = np.nonzero(np.arange(equation.z.shape[1]) < equation.count[:, None])
    return merge, index


def distances(
    equation: Secular, merge: Array, origin: Array, offset: Array
) -> Iterator[tuple[slice, Array]]:
    """Yield (chunk, poles - x) for the points x = origin + offset of each chunk of `merge`.

    The origin is subtracted first. Subtracting the rounded x would lose the digits that keep the
    eigenvectors orthogonal. Past a merge's count they are infinite. Rows keep their full length,
    so that no sum's rounding depends on the other merges.
    """
    size = equation.poles.shape[1]
    poles = np.where(np.arange(size) < equation.count[:, None], equation.poles, np.inf)
    step = max(1, CHUNK_ENTRIES // size)
    for start in range(0, len(merge), step):
        chunk = slice(start, start + step)
        delta = poles[merge[chunk]]
        delta -= origin[chunk, None]
        delta -= offset[chunk, None]
        yield chunk, delta
