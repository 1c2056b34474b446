"""Some columns of the tree's eigenvectors, from the merges' records, from the root down."""

from collections.abc import Sequence

from stedc.kernels.launch import queue
from stedc.kernels.tree.vectors import strips, update_vectors
from stedc.kernels.tuning.tuning import Tuning
from stedc.records import Array, Merge


def select_vectors(
    merges: Sequence[Merge], leaves_v: Array, columns: slice, *, tuning: Tuning
) -> Array:
    if not merges:
        return leaves_v[:, :, columns]
    x = update_vectors(merges[-1], columns)
    shape, k = x.shape, x.shape[2]
    for merge in reversed(merges[:-1]):
        size = merge.weights.shape[1]
        above, x = x.reshape(-1, size, k), queue.empty((len(merge.weights), size, k), x.dtype)
        for strip in strips(size, tuning.select_strip * max(1, k // tuning.select_strip)):
            queue.gemm(update_vectors(merge, strip), above[:, strip], x, beta=strip.start > 0)
    v = queue.empty((*leaves_v.shape[:2], k), x.dtype)
    queue.gemm(leaves_v, x.reshape(*v.shape), v)
    return v.reshape(*shape)
