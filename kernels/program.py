"""A solve, recorded once for a shape and then replayed on any input of that shape.

No stage's launches depend on the values in the matrices. A replay therefore only has to fill in
addresses, which costs a fraction of the stages' Python. The record also shows when each temporary
is last used, so all of them are packed into one workspace whose size is known beforehand.
"""

import threading
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from stedc.kernels import queue, runtime
from stedc.kernels.operations import Launch, ceil_div
from stedc.kernels.virtual import Block, Virtual

ALIGNMENT = 512
NOWHERE, WORKSPACE, RESULTS = 0, 1, 2  # bases of addresses; the results', then the inputs', follow

Place = tuple[int, int]  # (base, offset)


class Program:
    """`solve(*inputs)`, which returns a named tuple of Nones and whole arrays that it allocated.

    `aligned` promises that the results will lie at the start of allocations of their own.
    """

    def __init__(self, solve: Callable[..., Any], inputs: Sequence[Virtual], aligned: bool) -> None:
        self.results, self.operations = queue.record(solve, *inputs)
        assert all(queue.is_whole(x) for x in self.results if x)
        given = {x.block: RESULTS + i for i, x in enumerate((*self.results, *inputs)) if x}
        lifetimes = _lifetimes(self.operations)
        host = max((x.block for x in self.results if x), key=lambda b: b.size) if aligned else None
        places, self.workspace_bytes = _pack(lifetimes, given, host)

        def locate(word: queue.Word) -> Place:
            if not isinstance(word, Virtual):
                return NOWHERE, word or 0
            base, offset = places[word.block]
            return base, offset + word.offset

        located = [locate(word) for operation in self.operations for word in operation.words]
        self._bases, self._offsets = np.array(located, np.int64).T.copy()
        self._words = np.empty_like(self._offsets)
        self._lock = threading.Lock()

    def run(
        self,
        workspace: int,
        results: Sequence[int],
        inputs: Sequence[int],
        stream: int | None = None,
    ) -> None:
        """Queue the solve, given the addresses of its arrays (0 for a result that is None)."""
        bases = np.array([0, workspace, *results, *inputs], np.int64)
        stream = runtime.current_stream() if stream is None else stream
        with self._lock:
            np.add(bases[self._bases], self._offsets, self._words)
            for call in self._calls:
                call(stream)

    @cached_property
    def _calls(self) -> list[Callable[[int], None]]:
        runtime.load_all({op.what.kernel for op in self.operations if isinstance(op.what, Launch)})
        bounds = pairwise(accumulate((len(op.words) for op in self.operations), initial=0))
        return [
            operation.bind(self._words[start:stop])
            for operation, (start, stop) in zip(self.operations, bounds, strict=True)
        ]


def _lifetimes(operations: Sequence[queue.Operation]) -> dict[Block, range]:
    """The operations from each block's first use to its last."""
    lifetimes: dict[Block, range] = {}
    for step, operation in enumerate(operations):
        for block in (x.block for x in operation.words if isinstance(x, Virtual)):
            lifetimes[block] = range(
                lifetimes[block].start if block in lifetimes else step, step + 1
            )
    return lifetimes


def _pack(
    lifetimes: dict[Block, range], given: dict[Block, int], host: Block | None
) -> tuple[dict[Block, Place], int]:
    """A place for each block, and the size of the workspace.

    Largest first, each temporary takes the lowest offset that is free throughout its lifetime.
    `host` is a result, which lends its memory to temporaries that are dead before it is written.
    """
    places = {block: (base, 0) for block, base in given.items()}
    taken: dict[Place, list[range]] = {}  # bytes, by (base, step)
    workspace_bytes = 0

    def lowest_free(base: int, block: Block) -> int:
        spans = {span for step in lifetimes[block] for span in taken.get((base, step), ())}
        offset = 0
        for span in sorted(spans, key=lambda span: span.start):
            if offset + block.size > span.start:
                offset = max(offset, ceil_div(span.stop, ALIGNMENT) * ALIGNMENT)
        return offset

    for block in sorted((b for b in lifetimes if b not in given), key=lambda b: -b.size):
        base = WORKSPACE
        if host and lifetimes[block].stop <= lifetimes[host].start:
            base = (
                given[host] if lowest_free(given[host], block) + block.size <= host.size else base
            )
        offset = lowest_free(base, block)
        places[block] = base, offset
        for step in lifetimes[block]:
            taken.setdefault((base, step), []).append(range(offset, offset + block.size))
        if base == WORKSPACE:
            workspace_bytes = max(workspace_bytes, offset + block.size)
    return places, workspace_bytes
