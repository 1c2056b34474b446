"""The launchers that pad matrices of several orders into one batch, and cut its results apart.

A matrix becomes P A Pᵀ ⊕ c I, where P sorts its rows as its own solve would. For eigenpairs c is 0,
which changes neither the matrix's scale nor its norm. For a matrix function it is the largest
diagonal entry, which lies within the spectrum, and so within the function's domain.
"""

from typing import NamedTuple

import numpy as np

from stedc.arrays import real_dtype
from stedc.gpu.operations import Kernel, ceil_div
from stedc.kernels.common.views import strided
from stedc.kernels.launch import queue
from stedc.kernels.shapes import Padding, Passes
from stedc.records import Array, Subset
from stedc.status import Solution

PAD, CUT = "padding/pad.cu", "padding/cut.cu"


class Arranged(NamedTuple):
    """What it takes to undo the padding."""

    members: Array  # the table on the device, as structs `Member`
    lower: bool
    subset: Subset | None
    places: Array  # (batch, order): the padded row that holds each row of a matrix
    exponent: Array | None  # (batch,): the power of two by which a matrix has shrunk
    values: int  # how many eigenvalues the packed results have
    entries: int  # and how many entries their matrices have

    @property
    def kept(self) -> tuple[int, int]:
        """The first wanted pair, and how many are wanted, where 0 stands for all."""
        return (self.subset[0], self.subset[1] + 1 - self.subset[0]) if self.subset else (0, 0)


def pad(
    matrices: np.ndarray, dtype: np.dtype, lower: bool, subset: Subset | None, with_zeros: bool
) -> tuple[Array, Arranged]:
    """`matrices` (batch, 4) is on the host, with each one's address, two strides and order.

    For a subset, all pairs are found. So a huge matrix shrinks, lest an unwanted one overflow.
    """
    batch, orders = len(matrices), matrices[:, 3]
    order = int(orders.max())
    table = np.zeros((batch + 1, Padding.MEMBER_WORDS), np.int64)
    table[:-1, :4] = matrices
    table[1:, 4] = subset[1] + 1 - subset[0] if subset else orders
    table[1:, 5] = table[1:, 4] * orders
    np.cumsum(table[:, 4:], axis=0, out=table[:, 4:])
    members = _uploaded(table[:-1].ravel())

    rows, places = (queue.empty((batch, order), np.int32) for _ in range(2))
    filler = None if with_zeros else queue.empty(batch, real_dtype(dtype))
    exponent = queue.empty(batch, np.int32) if subset else None
    shared = (order + Padding.THREADS // 32) * real_dtype(dtype).itemsize
    arguments: tuple = members, order, lower, rows, places, filler, exponent
    kernel = Kernel(PAD, "arrange_rows", (dtype,))
    queue.launch(kernel, batch, _threads(4 * order), *arguments, shared=shared)
    padded = queue.empty((batch, order, order), dtype)
    arguments = members, batch * order, order, rows, filler, exponent, padded
    blocks = ceil_div(batch * order, Passes.WARPS)
    queue.launch(Kernel(PAD, "gather_padded", (dtype,)), blocks, Passes.THREADS, *arguments)
    return padded, Arranged(members, lower, subset, places, exponent, *table[-1, 4:].tolist())


def cut_pairs(whole: Solution, dtype: np.dtype, arranged: Arranged) -> Solution:
    """The packed eigenvalues and eigenvectors, each with one axis. `info` changes in place."""
    (w, v, info), (batch, order) = whole, whole.w.shape
    values, columns = queue.empty(arranged.values, w.dtype), queue.empty(w.shape, np.int32)
    given = arranged.members, order, arranged.lower, *arranged.kept, w, v, arranged.exponent
    kernel = Kernel(CUT, "choose_pairs", (dtype,))
    queue.launch(kernel, batch, _threads(order), *given, info, columns, values, shared=4 * order)
    return Solution(values, None if v is None else cut_matrices(v, arranged, columns, info), info)


def cut_matrices(x: Array, arranged: Arranged, columns: Array = None, info: Array = None) -> Array:
    """The packed results, with one axis, of a padded result x (batch, order, order)."""
    (batch, order, _), packed = x.shape, queue.empty(arranged.entries, x.dtype)
    sizes = batch * order, order, arranged.kept[1]
    arguments = arranged.members, *sizes, strided(x), arranged.places, columns, info, packed
    blocks = ceil_div(batch * order, Passes.WARPS)
    queue.launch(Kernel(CUT, "scatter_padded", (x.dtype,)), blocks, Passes.THREADS, *arguments)
    return packed


def _uploaded(words: np.ndarray) -> Array:
    table, step = queue.empty(len(words), np.int64), Padding.TABLE_WORDS
    kernel = Kernel(PAD, "write_table", (Passes.THREADS,))
    for start in range(0, len(words), step):
        own, part = words[start : start + step], np.zeros(step, np.int64)
        part[: len(own)] = own
        queue.launch_with_words(kernel, Passes.THREADS, [table[start:], len(own)], part)
    return table


def _threads(wanted: int) -> int:
    return min(Padding.THREADS, 32 * ceil_div(wanted, 32))
