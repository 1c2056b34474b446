"""The launchers that pad matrices of several orders into one batch, and cut its results apart."""

from typing import NamedTuple

import numpy as np

from stedc.arrays import real_dtype
from stedc.gpu.operations import Kernel, ceil_div
from stedc.kernels.common.views import strided
from stedc.kernels.launch import queue
from stedc.kernels.shapes import Padding, Passes
from stedc.records import Array, Subset

PAD, CUT = "padding/pad.cu", "padding/cut.cu"


class Padded(NamedTuple):
    a: Array  # (batch, order, order)
    places: Array  # (batch, order): the padded row that holds each row of a matrix
    exponent: Array | None  # (batch,): the power of two by which a matrix has shrunk


class Cut(NamedTuple):
    info: Array


class Batch(NamedTuple):
    """The options of both steps. For a subset, the solve between them finds all pairs."""

    order: int
    dtype: str
    lower: bool
    subset: Subset | None
    with_zeros: bool


def write_members(table: np.ndarray, address: int) -> None:
    """Copy the host's table of the structs `Member`, as int64, to that address on the device."""
    kernel, step = Kernel(PAD, "write_table", (Passes.THREADS,)), Padding.TABLE_WORDS
    words = np.zeros(step * ceil_div(table.size, step), np.int64)
    words[: table.size] = table.ravel()
    for start in range(0, table.size, step):
        arguments: list = [address + start * words.itemsize, min(step, table.size - start)]
        queue.launch_with_words(kernel, Passes.THREADS, arguments, words[start : start + step])


def pad(members: Array, options: Batch) -> Padded:
    """A huge matrix shrinks for a subset, lest an eigenvalue that is not wanted overflow."""
    batch, order, dtype = len(members), options.order, np.dtype(options.dtype)
    rows, places = (queue.empty((batch, order), np.int32) for _ in range(2))
    filler = None if options.with_zeros else queue.empty(batch, real_dtype(dtype))
    exponent = queue.empty(batch, np.int32) if options.subset else None
    shared = (order + Padding.THREADS // 32) * real_dtype(dtype).itemsize
    arguments: tuple = members, order, options.lower, rows, places, filler, exponent
    kernel = Kernel(PAD, "arrange_rows", (dtype,))
    queue.launch(kernel, batch, _threads(4 * order), *arguments, shared=shared)
    a = queue.empty((batch, order, order), dtype)
    arguments = members, batch * order, order, rows, filler, exponent, a
    blocks = ceil_div(batch * order, Passes.WARPS)
    queue.launch(Kernel(PAD, "gather_padded", (dtype,)), blocks, Passes.THREADS, *arguments)
    return Padded(a, places, exponent)


def cut(
    members: Array,
    places: Array,
    exponent: Array,
    w: Array,
    x: Array,
    solved: Array,
    options: Batch,
) -> Cut:
    """Fill the members' results from the padded eigenpairs (w, x) or, without w, the matrices x."""
    batch, order, dtype = len(members), options.order, np.dtype(options.dtype)
    first, last = options.subset or (0, -1)
    info, columns, count = queue.empty(batch, np.int32), None, last + 1 - first
    if w is not None:
        columns, kernel = (
            queue.empty((batch, order), np.int32),
            Kernel(CUT, "choose_pairs", (dtype,)),
        )
        arguments: tuple = members, order, options.lower, first, count, w, x, exponent, solved
        shared = 16 * ceil_div(order, 4)  # the compiler reads the last flags as a whole vector
        queue.launch(kernel, batch, _threads(order), *arguments, info, columns, shared=shared)
    if x is not None:
        statuses = (solved, info) if w is None else (info, None)
        arguments = members, batch * order, order, count, strided(x), places, columns, *statuses
        blocks = ceil_div(batch * order, Passes.WARPS)
        queue.launch(Kernel(CUT, "scatter_padded", (dtype,)), blocks, Passes.THREADS, *arguments)
    return Cut(info)


def _threads(wanted: int) -> int:
    return min(Padding.THREADS, 32 * ceil_div(wanted, 32))
