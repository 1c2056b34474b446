"""Where the matrices of a padded batch lie in their arrays, and their results in two new ones.

All eigenvalues are packed one after another, and so are all results that are matrices.
"""

from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate
from math import prod
from typing import NamedTuple

import numpy as np

from stedc.arrays import namespace, real_dtype
from stedc.interop.alike import Form
from stedc.interop.libraries import is_tensor
from stedc.kernels.shapes import Padding
from stedc.records import Array, Subset


class Places(NamedTuple):
    """Of contiguous arrays that follow each other. All is counted in entries."""

    views: list[tuple[tuple[int, ...], tuple[int, ...], int]]  # each one's shape, strides and start
    size: int
    lengths: list[int] | None  # of the arrays, if each has one axis

    @classmethod
    def of(cls, shapes: Sequence[tuple[int, ...]]) -> "Places":
        *starts, size = accumulate(map(prod, shapes), initial=0)
        strides = {x: tuple(prod(x[i + 1 :]) for i in range(len(x))) for x in set(shapes)}
        views = [(x, strides[x], start) for x, start in zip(shapes, starts, strict=True)]
        return cls(views, size, [x[0] for x in shapes] if {*map(len, strides)} == {1} else None)

    def within(self, packed: Array) -> list[Array]:
        """A slice and a reshape would take the host several times as long as each of these."""
        if is_tensor(packed) and self.lengths:  # which is safe, since only the parts are changed
            return list(packed.unsafe_split_with_sizes(self.lengths))
        if is_tensor(packed):
            first, view = packed.storage_offset(), packed.as_strided
            return [view(shape, strides, first + start) for shape, strides, start in self.views]
        new, dtype, size = namespace(packed).ndarray, packed.dtype, packed.itemsize
        if new is np.ndarray:
            return [new(shape, dtype, packed, start * size) for shape, _, start in self.views]
        memory = packed.data
        return [new(shape, dtype, memory + start * size) for shape, _, start in self.views]


class Packing(NamedTuple):
    table: np.ndarray  # the structs `Member`, with each address counted from its array's
    owners: np.ndarray  # the index of the array that holds each matrix
    values: Places
    matrices: Places
    statuses: Places

    def members(self, inputs: Sequence[int], values: int, matrices: int) -> np.ndarray:
        """The table, given the addresses of the arrays and of the packed results."""
        table = self.table + np.array([0, 0, 0, 0, values, matrices])
        table[:, 0] += np.array(inputs)[self.owners]
        return table


@lru_cache(maxsize=32)
def packing(forms: tuple[tuple[Form, int], ...], dtype: np.dtype, subset: Subset | None) -> Packing:
    """For so many arrays of each form. A training loop passes the same forms at every step."""
    rows, shapes = [], list[tuple[int, ...]]()
    for form, count in forms:
        n = form.shape[-1]
        strides = (n * n, n, 1) if form.library == "numpy" else (0, *form.strides)[-3:]
        unit = dtype.itemsize if form.library == "cupy" else 1
        columns = subset[1] + 1 - subset[0] if subset else n
        rows += [(prod(form.shape[:-2]), *(x // unit for x in strides), n, columns)] * count
        shapes += [(*form.shape[:-1], columns)] * count
    of_arrays = np.array(rows, np.int64)
    counts = of_arrays[:, 0]
    owners = np.arange(len(counts)).repeat(counts)
    _, step, row_stride, column_stride, orders, widths = of_arrays[owners].T
    table = np.empty((len(owners), Padding.MEMBER_WORDS), np.int64)
    table[:, 0] = (np.arange(len(owners)) - _starts(counts)[owners]) * step * dtype.itemsize
    table[:, 1], table[:, 2], table[:, 3] = row_stride, column_stride, orders
    table[:, 4] = _starts(widths) * real_dtype(dtype).itemsize
    table[:, 5] = _starts(orders * widths) * dtype.itemsize
    values, statuses = [(*x[:-2], x[-1]) for x in shapes], [x[:-2] for x in shapes]
    return Packing(table, owners, *map(Places.of, (values, shapes, statuses)))


def _starts(sizes: np.ndarray) -> np.ndarray:
    return sizes.cumsum() - sizes
