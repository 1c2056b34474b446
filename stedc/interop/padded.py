"""The matrices of a list that have nearby orders, solved on the GPU as one padded batch."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import chain, zip_longest
from math import prod
from typing import Any, NamedTuple

import numpy as np

from stedc.arrays import real_dtype
from stedc.interop import dispatch, orders, stacks
from stedc.interop.alike import Alike, unconverted_dtype
from stedc.interop.memory import MEMORIES, CupyMemory
from stedc.interop.packing import Packing, packing
from stedc.kernels.padding import batch
from stedc.kernels.shapes import Padding as Shapes
from stedc.operation import Arrays, Bound, Call, Padding
from stedc.records import Array
from stedc.solvers.padding import CUT, PAD

_NAMES = {np.dtype(x): np.dtype(x).name for x in "fdFD"}  # NumPy takes microseconds to form one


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
                forms = tuple([(x.form, len(x.arrays)) for x in parts])
                places = packing(forms, dtype, padding.subset)
                found.append(PaddedStack(call, padding, dtype, parts, places))
            else:
                rest += parts
    return found, rest


class PaddedStack(NamedTuple):
    """It serves `for_each` as a `Stack` does. A result with axes is packed into one axis."""

    call: Call
    padding: Padding
    dtype: np.dtype
    parts: list[Alike]  # the largest order comes first
    packing: Packing

    @property
    def like(self) -> Arrays:
        return self.parts[0].bound.operands

    @property
    def members(self) -> dict[int, Bound]:
        return dict(sorted(member for alike in self.parts for member in alike.bounds()))

    def solve(self, call: Call) -> Any:
        """For a call that does not raise for a matrix that fails."""
        (options, lower, gives, subset), form = self.padding, self.parts[0].form
        memory = MEMORIES[form.library]([x for alike in self.parts for x in alike.arrays])
        with memory.queueing():
            values, matrices, members = self._allocated(memory)
        around = batch.Batch(form.shape[-1], _NAMES[self.dtype], lower, subset, gives != "matrix")
        a, *arranged = dispatch.solve(Call(PAD, around, None, "cuda"), [members])
        whole = dispatch.solve(call._replace(options=options, overwrite=()), [a, *self.like[1:]])
        w, x = (None, whole[0]) if gives == "matrix" else whole[:2]
        operands = [members, *arranged, w, x, whole.info]
        (info,) = dispatch.solve(Call(CUT, around, None, "cuda"), operands)
        found = (matrices, *whole[1:]) if gives == "matrix" else (values, matrices, info)
        return whole._make([x if x is None else memory.returned(x) for x in found])

    def split(self, results: Any) -> list[tuple[int, Any, Any]]:
        """Each member's position, its record, and what finishes that. Nothing is copied."""
        finishes = [x.bound.finish for x in self.parts for _ in x.arrays]
        places = [self.packing.values, self.packing.matrices][self.padding.gives == "matrix" :]
        if not (self.call.raises and finishes[0]):  # which would drop the statuses
            places += [self.packing.statuses] * (len(results) - len(places))
        columns = [
            [None] * len(finishes) if x is None or own is None else own.within(x)
            for x, own in zip_longest(results, places)
        ]
        records = map(results._make, zip(*columns, strict=True))
        return list(zip(chain(*[x.positions for x in self.parts]), records, finishes, strict=True))

    def _allocated(self, memory: CupyMemory) -> tuple[Array, Array, Array]:
        """The packed eigenvalues and matrices, of which one may be None, and the table."""
        places, gives, dtype = self.packing, self.padding.gives, self.dtype
        values = matrices = None, 0
        if gives != "matrix":
            values = memory.empty(places.values.size, real_dtype(dtype))
        if gives != "values":
            matrices = memory.empty(places.matrices.size, dtype)
        table = places.members(memory.addresses, values[1], matrices[1])
        members, address = memory.empty(table.shape, table.dtype)
        batch.write_members(table, address)
        return values[0], matrices[0], members


def _matrices(alike: Alike) -> int:
    return len(alike.arrays) * prod(alike.form.shape[:-2])
