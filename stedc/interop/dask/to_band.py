"""The order of the tasks in `panels.py`.

A panel takes two rounds through the scheduler, however small it is. So once what is left of the
matrix is no larger than two strips, one task runs the rest of the same loop by itself.
"""

from collections.abc import Callable
from operator import call as call_now
from operator import getitem
from typing import Any, NamedTuple

from stedc.interop.dask import panels

HELD_PANELS = 4  # the most whose updates a strip waits for

Submit = Callable[..., Any]  # adds a task and returns its `Ref`, or returns the value at once


class Tiling(NamedTuple):
    n: int
    tile: int
    b: int
    device: str
    vectors: bool

    @property
    def group(self) -> int:
        """Panels, or passes of b sweeps, whose reflectors make one task's result."""
        return max(1, self.tile // self.b)

    def reflecting(self, starts: range) -> range:
        """Where the groups with reflectors begin among these panels. The last panel has none."""
        count = len(starts) - (starts.stop == self.n) if self.vectors else 0
        return range(0, count, self.group)


def reduce_to_band(
    call: Submit, tiling: Tiling, spans: list[range], strips: list
) -> tuple[Any, list]:
    """The band, and its Q as a product of groups of reflectors."""
    n, b = tiling.n, tiling.b
    alone = next(
        (x for x in range(0, n, b) if (n - x) ** 2 <= 2 * n * tiling.tile), (n - 1) // b * b
    )
    shared, last = range(0, alone, b), range(alone, n, b)
    products = [call(panels.first_rows, strip, b) for strip in strips]
    chunks, groups, left = _reduce(call, tiling, shared, tuple(spans), strips, products, [])
    finished = call(last_panels, tiling, last, *left)
    chunk, *more = (call(getitem, finished, i) for i in range(1 + len(tiling.reflecting(last))))
    return call(panels.join, [*chunks, chunk]), groups + more


def last_panels(tiling: Tiling, starts: range, *left: Any) -> tuple:
    chunks, groups, _ = _reduce(call_now, tiling, starts, *left)
    return panels.join(chunks), *groups


def _reduce(
    call: Submit,
    tiling: Tiling,
    starts: range,
    spans: tuple[range, ...],
    strips: list,
    products: list,
    held: list,
) -> tuple[list, list, tuple]:
    """The panels that start at those rows: their band, their Q, and what they leave."""
    n, _, b, device, _ = tiling
    most_held = min(HELD_PANELS, max(1, tiling.group // 2))
    live, done = list(zip(spans, strips, strict=True)), []
    for start in starts:
        done.append(panel := call(panels.reduce_panel, products, held, device))
        held, rest = [*held, panel], start + b
        live = [(range(max(x.start, rest), x.stop), y) for x, y in live if x.stop > rest]
        if len(held) > most_held:
            live = [(x, call(panels.update, y, held, n - x.stop, len(x), device)) for x, y in live]
            held = [panel]
        products = [call(panels.multiply, y, panel, len(x), device) for x, y in live]

    size = tiling.group
    chunks = [call(panels.band_rows, done[i : i + size], b) for i in range(0, len(done), size)]
    groups = [
        call(panels.reflectors, done[i : i + size], device) for i in tiling.reflecting(starts)
    ]
    return chunks, groups, (tuple(x for x, _ in live), [y for _, y in live], products, held)
