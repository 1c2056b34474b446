"""One matrix in tiles: the two-stage pipeline as a graph, in which no task sees all of it.

    tiles ─ strips ─┬─ panel ─ products ─ panel ─ … ─ band ─ chase ─ chase ─ … ─ tree ─ w
                    └─ every few panels, updated strips │        │       │         │
                                        V's block ◄── reflectors, from the last ◄─ select

A strip is a column of tiles. Every task holds O(n × tile) entries, since the band, the tree's
records and a group of `tile` reflectors all do.
"""

from itertools import accumulate, pairwise
from operator import getitem

from stedc.arrays import device_of, real_dtype
from stedc.lazy import columns, panels, strips
from stedc.lazy.graph import Graph, Ref, block, chunk_type, da
from stedc.lazy.request import Request
from stedc.lazy.steps import BANDWIDTHS
from stedc.tridiag.updates import HELD_PANELS


def solve_tiled(
    a: da.Array, request: Request, index: tuple[int, ...]
) -> tuple[da.Array, da.Array | None]:
    """w, and v in blocks of whole columns. `index` names the matrix in errors."""
    sizes = tuple(filter(None, min(a.chunks, key=max)))
    a = a.rechunk((sizes, sizes), method="tasks")
    finite = [da.isfinite(a).all()] if request.check_finite else []
    solve = _Solve(Graph([a, *finite], (request, index)), a, request)
    scaled, exponent = solve.scale([block(x) for x in finite], index)
    band, to_band = solve.reduce_to_band(scaled)
    diagonals, to_tridiagonal = solve.chase(band)
    return solve.eigenpairs(diagonals, exponent, to_band + to_tridiagonal, index)


class _Solve:
    def __init__(self, graph: Graph, a: da.Array, request: Request) -> None:
        self.graph, self.call, self.a, self.request = graph, graph.call, a, request
        self.home = device_of(chunk_type(a))
        self.device = request.options["device"] or self.home
        self.n, self.tile, self.b = len(a), max(a.chunks[0]), BANDWIDTHS[self.device]
        self.spans = _spans(a.chunks[1])
        self.group = max(1, self.tile // self.b)  # panels, or passes of b sweeps, to a task

    def scale(self, finite: list[Ref], index: tuple[int, ...]) -> tuple[list[Ref], Ref]:
        """The strips of the scaled matrix, with both triangles, and its exponent."""
        lower, count = bool(self.request.options["lower"]), len(self.spans)
        raw = []
        for j in range(count):
            tiles = [block(self.a, *sorted((i, j), reverse=lower)) for i in range(count)]
            raw.append(self.call(strips.assemble, tiles, j, lower, self.request.dtype, self.device))
        largest = [self.call(strips.largest, x) for x in raw]
        exponent = self.call(strips.exponent, largest, finite, index)
        return [self.call(strips.scale, x, exponent, self.device) for x in raw], exponent

    def reduce_to_band(self, scaled: list[Ref]) -> tuple[Ref, list[Ref]]:
        """The band, and its Q as a product of groups of reflectors."""
        call, n, b, device = self.call, self.n, self.b, self.device
        most_held = min(HELD_PANELS, max(1, self.group // 2))
        live = list(zip(self.spans, scaled, strict=True))
        products = [call(panels.first_rows, strip, b) for strip in scaled]
        done: list[Ref] = []
        held: list[Ref] = []
        for rest in range(b, n + b, b):
            done.append(panel := call(panels.reduce_panel, products, list(held), device))
            held.append(panel)
            live = [(range(max(x.start, rest), x.stop), y) for x, y in live if x.stop > rest]
            if len(held) > most_held:
                live = [
                    (x, call(panels.update, y, list(held), n - x.stop, len(x), device))
                    for x, y in live
                ]
                held = [panel]
            products = [call(panels.multiply, y, panel, len(x), device) for x, y in live]

        groups = [done[i : i + self.group] for i in range(0, len(done), self.group)]
        band = call(panels.join, [call(panels.band_rows, group, b) for group in groups])
        if not self.request.vectors:
            return band, []
        starts = range(0, n - b, self.group * b)
        return band, [call(panels.reflectors, x, device) for x in groups[: len(starts)]]

    def chase(self, band: Ref) -> tuple[list[Ref], list[Ref]]:
        """The pieces of (d, e), and the chase's Q as a product of groups of sweeps."""
        diagonals, groups, sweeps = [], [], self.group * self.b
        for _ in range(0, max(1, self.n - 1), sweeps):
            chased = self.call(columns.chase, band, sweeps, self.request.vectors, self.device)
            piece, group, band = (self.call(getitem, chased, i) for i in range(3))
            diagonals.append(piece)
            groups.append(group)
        return diagonals, groups

    def eigenpairs(
        self, diagonals: list[Ref], exponent: Ref, groups: list[Ref], index: tuple[int, ...]
    ) -> tuple[da.Array, da.Array | None]:
        call, request, device = self.call, self.request, self.device
        wanted = request.columns(self.n)
        spans = self.spans
        if len(wanted) < self.n:
            spans = [wanted[i : i + self.tile] for i in range(0, len(wanted), self.tile)]
        tree = call(columns.solve_tree, diagonals, exponent, wanted, request.vectors, index, device)
        values = [call(columns.eigenvalues, tree, x, self.home) for x in spans]
        vectors = []
        for span in spans if request.vectors else ():
            z = call(columns.select, tree, span, self.n, device)
            for group in reversed(groups):
                z = call(columns.reflect, z, group, request.dtype)
            vectors.append(call(columns.deliver, z, self.home))

        widths = tuple(map(len, spans))
        w = self.graph.array("w", values, (widths,), real_dtype(request.dtype))
        if not request.vectors:
            return w, None
        return w, self.graph.array("v", vectors, ((self.n,), widths), request.dtype)


def _spans(sizes: tuple[int, ...]) -> list[range]:
    return [range(*bounds) for bounds in pairwise(accumulate(sizes, initial=0))]
