"""The matrices of a list that have nearby orders, solved on the GPU as one padded batch."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import accumulate, chain, zip_longest
from math import prod
from typing import Any, NamedTuple

import numpy as np

from stedc.arrays import move, namespace, on_device_of
from stedc.gpu import runtime
from stedc.interop import dispatch, orders, stacks
from stedc.interop.alike import Alike, unconverted_dtype
from stedc.interop.libraries import is_tensor
from stedc.kernels.padding import batch
from stedc.kernels.shapes import Padding as Shapes
from stedc.operation import Arrays, Bound, Call, Padding
from stedc.records import Array


def may_pad(alike: Alike) -> bool:
    """Whether those arrays are square, have at most one batch axis, and are the only operand."""
    (first, *others), shape = alike.bound.operands, alike.form.shape
    if first is not alike.arrays[0] or (others and any(x is not None for x in others)):
        return False
    is_square = 2 <= len(shape) <= 3 and shape[-1] == shape[-2]
    return is_square and 0 not in shape and shape[-1] <= Shapes.LARGEST_ORDER


def padded_stacks(every: Iterable[Alike]) -> tuple[list["PaddedStack"], list[Alike]]:
    """The stacks, and the arrays whose call cannot be padded, or would gain nothing."""
    families: dict[tuple, dict[int, list[Alike]]] = defaultdict(lambda: defaultdict(list))
    for alike in every:
        families[alike.bound.call, alike.form[:3]][alike.form.shape[-1]].append(alike)
    found, rest = [], list[Alike]()
    for (call, (library, _, given)), by_order in families.items():
        dtype, padding = unconverted_dtype(library, given), call.operation.padding(call.options)
        on_gpu = call.device == "cuda" or (call.device is None and library != "numpy")
        if dtype is None or padding is None or not on_gpu or call.stages is not None:
            rest += chain(*by_order.values())
            continue
        counts = {n: sum(map(_matrices, own)) for n, own in by_order.items()}
        for run in orders.neighbours(counts, dtype.itemsize, stacks.STACK_BYTES):
            parts = [alike for n in run for alike in by_order[n]]
            fits = counts[run[0]] * run[0] ** 2 * dtype.itemsize <= stacks.STACK_BYTES
            if fits and orders.is_worth_padding(run, sum([len(x.arrays) for x in parts])):
                found.append(PaddedStack(call, padding, dtype, parts))
            else:
                rest += parts
    return found, rest


class PaddedStack(NamedTuple):
    """It serves `for_each` as a `Stack` does. A result with axes is packed into one axis."""

    call: Call
    padding: Padding
    dtype: np.dtype
    parts: list[Alike]

    @property
    def like(self) -> Arrays:
        return self.parts[0].bound.operands

    @property
    def members(self) -> dict[int, Bound]:
        return dict(sorted(member for alike in self.parts for member in alike.bounds()))

    def solve(self, call: Call) -> Any:
        """For a call that does not raise for a matrix that fails."""
        library, like = self.parts[0].form.library, self.like[0]
        if library == "torch":
            return self._of_tensors(call)
        if library == "numpy":
            return self._of_host(call)
        with on_device_of(like):
            addresses = [x.data.ptr for alike in self.parts for x in alike.arrays]
            return self._solve_at(call, self._table(addresses, like.itemsize), dispatch.solve)

    def split(self, results: Any) -> list[tuple[int, Any, Any]]:
        """Each member's position, its record, and what finishes that. Nothing is copied."""
        subset, columns = self.padding.subset, []
        count = subset and subset[1] + 1 - subset[0]
        shapes = [x.form.shape for x in self.parts for _ in x.arrays]
        finishes = [x.bound.finish for x in self.parts for _ in x.arrays]
        matrices = [(*x[:-1], count) for x in shapes] if count else shapes
        packed = [matrices]
        if self.padding.gives == "pairs":
            packed.insert(0, [(*x[:-2], x[-1]) for x in matrices])
        if not (self.call.raises and finishes[0]):  # which would drop the statuses
            packed += [[x[:-2] for x in shapes]] * (len(results) - len(packed))
        for x, own in zip_longest(results, packed):
            columns.append([None] * len(shapes) if x is None or own is None else _views(x, own))
        records = map(results._make, zip(*columns, strict=True))
        return list(zip(chain(*[x.positions for x in self.parts]), records, finishes, strict=True))

    def _of_tensors(self, call: Call) -> Any:
        import stedc.interop.torch.tensors as tensors

        def solve(call: Call, operands: Arrays) -> Any:
            found = dispatch.solve(call, [tensors.restore(operands[0]), *operands[1:]])
            return _each(tensors.view, found)

        addresses = [x.data_ptr() for alike in self.parts for x in alike.arrays]
        with tensors.ordered(self.like[0]):
            return _each(tensors.restore, self._solve_at(call, self._table(addresses, 1), solve))

    def _of_host(self, call: Call) -> Any:
        """All arrays travel in one copy, and so does each result."""
        arrays = [x for alike in self.parts for x in alike.arrays]
        packed = move(np.concatenate(arrays, axis=None), "cuda")
        n = np.repeat([x.form.shape[-1] for x in self.parts], list(map(_matrices, self.parts)))
        addresses = runtime().address(packed) + packed.itemsize * (np.cumsum(n * n) - n * n)
        table = np.stack([addresses, n, np.ones_like(n), n], axis=1)
        return _each(lambda x: move(x, "cpu"), self._solve_at(call, table, dispatch.solve))

    def _table(self, addresses: Sequence[int], stride_unit: int) -> np.ndarray:
        """Each matrix's address, strides in entries, and order. An array may hold several."""
        forms = [
            (prod(shape[:-2]), *(0, *strides)[-3:], shape[-1])
            for *_, shape, strides in (x.form for x in self.parts)
        ]
        table = np.array(forms, np.int64).repeat([len(x.arrays) for x in self.parts], axis=0)
        table[:, 1:4] //= stride_unit
        counts, first = table[:, 0], np.array(addresses, np.int64)
        table = table[:, 1:].repeat(counts, axis=0)
        within = np.arange(len(table)) - (counts.cumsum() - counts).repeat(counts)
        table[:, 0] = first.repeat(counts) + within * table[:, 0] * self.like[0].itemsize
        return table

    def _solve_at(self, call: Call, table: np.ndarray, solve: Any) -> Any:
        """The results are arrays of the runtime."""
        padding, dtype = self.padding, self.dtype
        pairs = padding.gives == "pairs"
        padded, arranged = batch.pad(table, dtype, padding.lower, padding.subset, with_zeros=pairs)
        whole = solve(
            call._replace(options=padding.options, overwrite=()), [padded, *self.like[1:]]
        )
        del padded
        if pairs:
            return batch.cut_pairs(whole, dtype, arranged)
        return whole._make([batch.cut_matrices(whole[0], arranged), *whole[1:]])


def _matrices(alike: Alike) -> int:
    return len(alike.arrays) * prod(alike.form.shape[:-2])


def _each(function: Any, record: Any) -> Any:
    return record._make([x if x is None else function(x) for x in record])


def _views(packed: Array, shapes: Sequence[tuple[int, ...]]) -> Sequence[Array]:
    """The arrays of those shapes that lie one after another in `packed`."""
    sizes = list(map(prod, shapes))
    if is_tensor(packed):
        starts = zip(shapes, accumulate(sizes, initial=packed.storage_offset()), strict=False)
        return [packed.as_strided(shape, _strides(shape), start) for shape, start in starts]
    xp, dtype, size = namespace(packed), packed.dtype, packed.itemsize
    places = zip(shapes, accumulate(sizes, initial=0), strict=False)
    if xp is np:
        return [np.ndarray(shape, dtype, packed, start * size) for shape, start in places]
    first = packed.data  # a slice and a reshape would take CuPy several times as long
    return [xp.ndarray(shape, dtype, first + start * size) for shape, start in places]


@lru_cache(maxsize=1024)
def _strides(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(prod(shape[axis + 1 :]) for axis in range(len(shape)))
