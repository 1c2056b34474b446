"""Fresh device memory for the tree's records."""

import numpy as np

from stedc.arrays import real_dtype
from stedc.kernels.launch import queue
from stedc.records import Columns, Deflation, RankOne, Roots, Secular, Spectrum
from stedc.tree.deflate import Limits
from stedc.tree.options import Options

INDEX = np.dtype(np.int32)


def merge_options(options: Options, dtype: np.dtype) -> tuple[Limits, int]:
    """The struct MergeOptions."""
    return Limits.of(options.deflation_tolerance, real_dtype(dtype)), options.max_iterations


def new_spectrum(blocks: int, size: int, dtype: np.dtype) -> Spectrum:
    return Spectrum(
        w=queue.empty((blocks, size), dtype),
        ends=queue.empty((blocks, 2, size), dtype),
        converged=queue.empty(blocks, INDEX),
    )


def new_rank_one(merges: int, size: int, dtype: np.dtype) -> RankOne:
    return RankOne(
        poles=queue.empty((merges, size), dtype),
        z=queue.empty((merges, size), dtype),
        rho=queue.empty(merges, dtype),
        ends=queue.empty((merges, 2, size), dtype),
        source=queue.permutation((merges, size)),
    )


def new_deflation(merges: int, size: int, dtype: np.dtype) -> Deflation:
    return Deflation(
        equation=Secular(
            poles=queue.empty((merges, size), dtype),
            z=queue.empty((merges, size), dtype),
            rho=queue.empty(merges, dtype),
            count=queue.empty(merges, INDEX),
        ),
        scale=queue.empty(merges, dtype),
        values=queue.empty((merges, size), dtype),
        ends=queue.empty((merges, 2, size), dtype),
        position=queue.empty((merges, size), INDEX),
        survivor=queue.empty((merges, size), INDEX),
        gathered=queue.empty((merges, size), dtype),
    )


def new_roots(merges: int, size: int, dtype: np.dtype) -> Roots:
    return Roots(
        origin=queue.empty((merges, size), INDEX),
        offset=queue.empty((merges, size), dtype),
        iterations=queue.empty((merges, size), INDEX),
    )


def new_columns(merges: int, size: int, dtype: np.dtype) -> Columns:
    return Columns(queue.permutation((merges, size)), queue.empty((merges, size), dtype))
