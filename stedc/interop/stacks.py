"""The calls of a list, joined into a few stacks, and their results taken apart again."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from math import prod
from typing import Any, NamedTuple

from stedc.arrays import on_device_of
from stedc.interop.dispatch import namespace_of, solve
from stedc.interop.libraries import is_tensor, library_of
from stedc.operation import Arrays, Bound, Call
from stedc.records import Array

STACK_BYTES = 512 << 20  # of one operand. A single array may be larger.


class Stack(NamedTuple):
    """Equal calls whose operands differ only in their batches, by their positions in the list."""

    call: Call
    like: Arrays  # the operands of the first
    members: dict[int, Bound]

    @property
    def size(self) -> int:
        """In bytes."""
        return sum(map(_bytes, self.members.values()))

    def solve(self, call: Call) -> Any:
        return solve(call, self._joined())

    def split(self, results: Any) -> list[tuple[int, Any, Any]]:
        """Each member's position, its record, and what finishes that. Nothing is copied."""
        finishes = [x.finish for x in self.members.values()]
        return list(zip(self.members, self._records(results), finishes, strict=True))

    def _joined(self) -> Arrays:
        if len(self.members) == 1:
            return self.like
        columns = zip(*(x.operands for x in self.members.values()), strict=True)
        pairs = zip(columns, self.call.operation.operands, strict=True)
        return [None if x[0] is None else _concatenated(x, own.rank) for x, own in pairs]

    def _records(self, results: Any) -> list[Any]:
        if len(self.members) == 1:
            return [results]
        rank = self.call.operation.operands[0].rank
        batches = [_batch(x.operands[0], rank) for x in self.members.values()]
        parts = ([None] * len(batches) if x is None else _split(x, batches) for x in results)
        return [type(results)(*own) for own in zip(*parts, strict=True)]


def stacked(bounds: dict[int, Bound]) -> list[Stack]:
    """The smallest stack comes first."""
    stacks, sizes, last = list[Stack](), list[int](), dict[Any, int]()
    for position, bound in bounds.items():
        key, size = _likeness(bound) or position, _bytes(bound)
        index = last.get(key)
        if index is None or sizes[index] + size > STACK_BYTES:
            last[key] = index = len(stacks)
            stacks.append(Stack(bound.call, bound.operands, {}))
            sizes.append(0)
        sizes[index] += size
        stacks[index].members[position] = bound
    return [stacks[i] for i in sorted(range(len(stacks)), key=lambda i: sizes[i])]


def _likeness(bound: Bound) -> tuple | None:
    """What members must share to be joined. None for one that gets a call of its own."""
    operation, key = bound.call.operation, list[Any]()
    batch = _batch(bound.operands[0], operation.operands[0].rank)
    for x, operand in zip(bound.operands, operation.operands, strict=True):
        if x is None:
            key.append(None)
            continue
        if (library := library_of(x)) == "dask" or _batch(x, operand.rank) != batch:
            return None
        place = library, str(getattr(x, "device", None))
        key.append((place, x.dtype, tuple(x.shape[len(batch) :])))
    return None if operation.rehearse else (bound.call, *key)


def _batch(x: Array, rank: int) -> tuple[int, ...]:
    return tuple(x.shape[: max(0, x.ndim - rank)])


def _bytes(bound: Bound) -> int:
    return max(prod(x.shape) * x.dtype.itemsize for x in bound.operands if x is not None)


def _concatenated(arrays: Sequence[Array], rank: int) -> Array:
    def flat(x: Array) -> Array:
        batch = _batch(x, rank)
        return x.reshape((prod(batch), *x.shape[len(batch) :])) if batch else x[None]

    xp, first = namespace_of(arrays[0]), arrays[0]
    with on_device_of(first):
        if rank and all(x.ndim == rank for x in arrays):  # a view of each would take longer
            return xp.concat(list(arrays)).reshape((len(arrays), *first.shape))
        return xp.concat([flat(x) for x in arrays])


def _split(x: Array, batches: list[tuple[int, ...]]) -> list[Array]:
    """A tensor is not sliced, since the gradient of each slice would be as large as the stack."""
    if not any(batches):
        return list(x.unbind()) if is_tensor(x) else [x[i, ...] for i in range(len(batches))]
    counts = [prod(batch) for batch in batches]
    if is_tensor(x):
        parts = x.split(counts)
    else:
        parts = [x[start:stop] for start, stop in pairwise(accumulate(counts, initial=0))]
    return [
        part.reshape((*batch, *x.shape[1:])) for part, batch in zip(parts, batches, strict=True)
    ]
