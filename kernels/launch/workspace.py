"""Packs the temporaries of a solve into one workspace, where those not alive together overlap."""

from collections import defaultdict
from collections.abc import Iterator

from stedc.gpu.operations import ceil_div
from stedc.kernels.launch.tracing import Allocation

ALIGNMENT = 512
NOWHERE, WORKSPACE, RESULTS = 0, 1, 2  # bases of addresses; the results', then the inputs', follow

Place = tuple[int, int]  # (base, offset)
Span = tuple[int, int]  # bytes from one offset up to another


def pack(
    lifetimes: dict[Allocation, range], given: dict[Allocation, int], host: Allocation | None
) -> tuple[dict[Allocation, Place], int]:
    """A place for each allocation, and the size of the workspace.

    Largest first, each temporary takes the lowest offset that is free throughout its lifetime.
    `host` is a result, which lends its memory to temporaries that are dead before it is written.
    """
    places = {allocation: (base, 0) for allocation, base in given.items()}
    steps = max((lifetime.stop for lifetime in lifetimes.values()), default=1)
    workspace, lent, size = _Occupancy(steps), _Occupancy(steps), 0
    for allocation in sorted((b for b in lifetimes if b not in given), key=lambda b: -b.size):
        lifetime = lifetimes[allocation]
        if host and lifetime.stop <= lifetimes[host].start:
            offset = lent.lowest_free(allocation.size, lifetime)
            if offset + allocation.size <= host.size:
                lent.take((offset, offset + allocation.size), lifetime)
                places[allocation] = given[host], offset
                continue
        offset = workspace.lowest_free(allocation.size, lifetime)
        workspace.take((offset, offset + allocation.size), lifetime)
        places[allocation], size = (WORKSPACE, offset), max(size, offset + allocation.size)
    return places, size


class _Occupancy:
    """Which bytes are taken at which steps, in a segment tree: a long life costs no more than a
    short one. Node i stands for the steps of its children 2 i and 2 i + 1."""

    def __init__(self, steps: int) -> None:
        self._leaves = 1 << steps.bit_length()
        self._throughout: defaultdict[int, set[Span]] = defaultdict(set)  # a node's steps
        self._sometime: defaultdict[int, set[Span]] = defaultdict(set)  # at any of them

    def lowest_free(self, size: int, lifetime: range) -> int:
        taken = set[Span]().union(
            *(self._sometime[node] for node in self._covering(lifetime)),
            *(self._throughout[node] for node in self._above(lifetime)),
        )
        offset = 0
        for start, stop in sorted(taken):
            if offset + size <= start:
                break
            offset = max(offset, ceil_div(stop, ALIGNMENT) * ALIGNMENT)
        return offset

    def take(self, span: Span, lifetime: range) -> None:
        for node in self._covering(lifetime):
            self._throughout[node].add(span)
            self._sometime[node].add(span)
        for node in self._above(lifetime):
            self._sometime[node].add(span)

    def _covering(self, lifetime: range) -> Iterator[int]:
        """The fewest nodes that make up those steps."""
        low, high = self._leaves + lifetime.start, self._leaves + lifetime.stop
        while low < high:
            if low % 2:
                yield low
            if high % 2:
                yield high - 1
            low, high = (low + 1) // 2, high // 2

    def _above(self, lifetime: range) -> set[int]:
        """The nodes that hold its first or its last step, among them all above `_covering`."""
        first, last = self._leaves + lifetime.start, self._leaves + lifetime.stop - 1
        return {end >> height for end in (first, last) for height in range(first.bit_length())}
