"""Fresh device memory for the tree's records."""

import numpy as np

from stedc.kernels import runtime
from stedc.records import Columns, Deflation, RankOne, Roots, Secular, Spectrum

INDEX = np.dtype(np.int32)


def new_spectrum(blocks: int, size: int, dtype: np.dtype) -> Spectrum:
    return Spectrum(
        w=runtime.empty((blocks, size), dtype),
        ends=runtime.empty((blocks, 2, size), dtype),
        converged=runtime.empty(blocks, INDEX),
    )


def new_rank_one(merges: int, size: int, dtype: np.dtype) -> RankOne:
    return RankOne(
        poles=runtime.empty((merges, size), dtype),
        z=runtime.empty((merges, size), dtype),
        rho=runtime.empty(merges, dtype),
        ends=runtime.empty((merges, 2, size), dtype),
        source=runtime.empty((merges, size), INDEX),
    )


def new_deflation(merges: int, size: int, dtype: np.dtype) -> Deflation:
    return Deflation(
        equation=Secular(
            poles=runtime.empty((merges, size), dtype),
            z=runtime.empty((merges, size), dtype),
            rho=runtime.empty(merges, dtype),
            count=runtime.empty(merges, INDEX),
        ),
        scale=runtime.empty(merges, dtype),
        values=runtime.empty((merges, size), dtype),
        ends=runtime.empty((merges, 2, size), dtype),
        position=runtime.empty((merges, size), INDEX),
        survivor=runtime.empty((merges, size), INDEX),
        gathered=runtime.empty((merges, size), dtype),
    )


def new_roots(merges: int, size: int, dtype: np.dtype) -> Roots:
    return Roots(
        origin=runtime.empty((merges, size), INDEX),
        offset=runtime.empty((merges, size), dtype),
        iterations=runtime.empty((merges, size), INDEX),
    )


def new_columns(merges: int, size: int, dtype: np.dtype) -> Columns:
    return Columns(runtime.empty((merges, size), INDEX), runtime.empty((merges, size), dtype))
