"""The adapter of Dask: check the call at once, which needs no GPU, and pick a path."""

from math import isnan, prod
from typing import Any

from dask import config
from dask.utils import parse_bytes

from stedc.interop.dask import tiled
from stedc.interop.dask.batches import solve_chunks
from stedc.interop.dask.graph import da
from stedc.interop.libraries import library_of
from stedc.operation import Arrays, Call, layout_of
from stedc.records import Array

xp = da


def has_values(_: Array) -> bool:
    return False


def solve(call: Call, operands: Arrays) -> Any:
    """No task overwrites its input, since Dask may run it again."""
    arrays = [x if x is None or library_of(x) == "dask" else da.from_array(x, -1) for x in operands]
    if any(isnan(length) for x in arrays if x is not None for length in x.shape):
        raise ValueError("the sizes of the chunks are unknown: call compute_chunk_sizes() first")
    call, layout, first = call._replace(overwrite=()), layout_of(call, arrays), arrays[0]
    stays_in_tiles = _is_cut(first, 2) and not (layout.batch and _fits_a_chunk(first, 2))
    if stays_in_tiles and tiled.takes(call, first):
        return tiled.solve_each(call, first, layout.operands[0].dtype)
    pairs = zip(arrays, call.operation.operands, strict=True)
    return solve_chunks(call, [x if x is None else _whole(x, own.rank) for x, own in pairs], layout)


def _is_cut(x: da.Array, rank: int) -> bool:
    return prod(x.numblocks[x.ndim - rank :]) > 1


def _fits_a_chunk(x: da.Array, rank: int) -> bool:
    size = prod(x.shape[x.ndim - rank :]) * x.itemsize
    return size <= parse_bytes(config.get("array.chunk-size"))


def _whole(x: da.Array, rank: int) -> da.Array:
    """x in chunks that hold whole problems."""
    if not _is_cut(x, rank):
        return x
    if x.size and not _fits_a_chunk(x, rank):
        whole = dict.fromkeys(range(-rank, 0), -1)
        raise ValueError(
            f"a matrix of order {x.shape[-1]} in tiles can be solved by eigh and eigvalsh alone, "
            f"and not as a pencil: if one worker can hold it, use rechunk({whole})"
        )
    return x.rechunk((*["auto"] * (x.ndim - rank), *[-1] * rank), method="tasks")
