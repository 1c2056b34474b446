"""The order of the tasks in `panels.py`.

A panel takes two rounds through the scheduler, however small it is. So once what is left of the
matrix is no larger than two strips, one task reduces it as a direct call would.
"""

from collections.abc import Callable
from operator import getitem
from typing import NamedTuple

from stedc.interop.dask import panels
from stedc.interop.dask.graph import Ref

HELD_PANELS = 4  # the most whose updates a strip waits for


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

    @property
    def shared_rows(self) -> int:
        """Those whose panels take tasks of their own."""
        n, starts = self.n, range(0, self.n, self.b)
        return next((x for x in starts if (n - x) ** 2 <= 2 * n * self.tile), starts[-1])


def reduce_to_band(
    call: Callable[..., Ref], tiling: Tiling, spans: list[range], strips: list[Ref]
) -> tuple[Ref, list[Ref]]:
    """The band, and its Q as a product of groups of reflectors."""
    (n, _, b, device, vectors), group = tiling, tiling.group
    most_held = min(HELD_PANELS, max(1, group // 2))
    live = list(zip(spans, strips, strict=True))
    products: list[Ref] = []
    done: list[Ref] = []
    held: list[Ref] = []
    for start in range(0, tiling.shared_rows, b):
        rows = products or [call(panels.first_rows, strip, b) for strip in strips]
        done.append(panel := call(panels.reduce_panel, rows, held, device))
        held, rest = [*held, panel], start + b
        live = [(range(max(x.start, rest), x.stop), y) for x, y in live if x.stop > rest]
        if len(held) > most_held:
            live = [(x, call(panels.update, y, held, n - x.stop, len(x), device)) for x, y in live]
            held = [panel]
        products = [call(panels.multiply, y, panel, len(x), device) for x, y in live]

    left = [y for _, y in live], [len(x) for x, _ in live], products, held
    last = range(tiling.shared_rows, n - b if vectors else 0, group * b)
    reduced = call(panels.reduce_rest, *left, group * b if last else None, device)
    groups = [done[i : i + group] for i in range(0, len(done), group)]
    chunks = [call(panels.band_rows, x, b) for x in groups]
    band = call(panels.join, [*chunks, call(getitem, reduced, 0)])
    if not vectors:
        return band, []
    return band, [
        *(call(panels.reflectors, x, device) for x in groups),
        *(call(getitem, reduced, 1 + i) for i in range(len(last))),
    ]
