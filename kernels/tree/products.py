"""A level's eigenvectors, by products that skip what has deflated. No count leaves the device."""

from typing import NamedTuple

import numpy as np

from stedc.gpu.operations import Kernel, ceil_div
from stedc.kernels.common.views import copy_rows
from stedc.kernels.launch import queue
from stedc.kernels.shapes import Merges, Products
from stedc.kernels.tree.records import INDEX
from stedc.kernels.tuning.layouts import Tile
from stedc.records import Array, Merge

FILE = "tree/products.cu"


class Survivors(NamedTuple):
    """The struct of that name in survivors.cuh."""

    counts: Array
    terms: Array
    poles: Array
    shares: Array
    columns: Array
    roots: Array
    links: Array
    places: Array


def new_survivors(merges: int, size: int, dtype: np.dtype) -> Survivors:
    terms = 2 * ceil_div(size // 2, Merges.TERM_STEP) * Merges.TERM_STEP
    columns = ceil_div(size, Merges.COLUMN_STEP) * Merges.COLUMN_STEP
    length = 16 // dtype.itemsize
    return Survivors(
        counts=queue.empty((merges, Merges.COUNTS), INDEX),
        terms=queue.empty((merges, terms // length), INDEX),
        poles=queue.empty((merges, terms), dtype),
        shares=queue.empty((merges, terms), dtype),
        columns=queue.empty((merges, columns // length), INDEX),
        roots=queue.empty((merges, columns, Merges.RECORD_ENTRIES), dtype),
        links=queue.empty((merges, size, Merges.RECORD_ENTRIES), dtype),
        places=queue.empty((merges, size, 2), INDEX),
    )


def list_survivors(merge: Merge, ends: Array | None = None) -> Survivors:
    """With the `ends` of the merged spectrum, each vector will get a positive first entry."""
    (merges, size), dtype = merge.weights.shape, merge.weights.dtype
    lists, scratch = new_survivors(merges, size, dtype), queue.empty((merges, 2, size), INDEX)
    kernel = Kernel(FILE, "list_survivors", (dtype,))
    queue.launch(kernel, merges, Merges.LIST_THREADS, size, merge, ends, scratch, lists)
    return lists


def multiply_survivors(lists: Survivors, halves: Array, tile: Tile, kept: int) -> Array:
    """The first `kept` rows and columns of each merge, for halves of a multiple of four rows."""
    (merges, size, _), dtype = lists.links.shape, halves.dtype
    if not queue.is_aligned(halves):
        halves = copy_rows(halves, queue.empty(halves.shape, dtype))
    v = queue.empty((merges, kept, kept), dtype)
    tiles = 2 * merges * ceil_div(size // 2, Tile.rows(dtype)) * ceil_div(size, tile.columns)
    kernel, threads = Kernel(FILE, "multiply_roots", (dtype, *tile)), Products.PRODUCT_THREADS
    queue.launch(kernel, tiles, threads, size, kept, lists, halves, v, shared=Merges.ROOTS_BYTES)

    kernel, rows = Kernel(FILE, "place_deflated", (dtype,)), merges * size
    blocks = ceil_div(rows, Merges.PLACE_WARPS * Merges.PLACE_ROWS)
    queue.launch(kernel, blocks, 32 * Merges.PLACE_WARPS, size, kept, rows, lists, halves, v)
    return v
