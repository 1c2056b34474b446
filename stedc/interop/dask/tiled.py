"""One matrix in tiles: the two-stage pipeline as a graph, in which no task sees all of it.

    tiles ─ strips ─┬─ panel ─ products ─ panel ─ … ─ band ─ chase ─ chase ─ … ─ tree ─ w
                    └─ every few panels, updated strips │        │       │         │
                                        V's block ◄── reflectors, from the last ◄─ select

A strip is a column of tiles. Every task holds O(n × tile) entries, since the band, the tree's
records and a group of `tile` reflectors all do.
"""

from itertools import accumulate, pairwise
from operator import getitem

import numpy as np

from stedc.arrays import device_of, real_dtype
from stedc.constants import QL_UP_TO
from stedc.interop.dask import columns, strips
from stedc.interop.dask.graph import Graph, Ref, block, da, meta_from_array
from stedc.interop.dask.steps import BANDWIDTHS
from stedc.interop.dask.to_band import Tiling, reduce_to_band
from stedc.operation import Call
from stedc.solvers.dense import DENSE
from stedc.status import Solution


def takes(call: Call, a: da.Array) -> bool:
    """A matrix that fails must be allowed to fail its task."""
    return call.operation is DENSE and call.raises and a.size and a.shape[-1] > QL_UP_TO


def solve_each(call: Call, a: da.Array, dtype: str, index: tuple[int, ...] = ()) -> Solution:
    if call.stages is not None:
        raise ValueError("a matrix in tiles takes no stages: use rechunk({-2: -1, -1: -1})")
    if a.ndim == 2:
        return _Solve(call, a, np.dtype(dtype), index).solution()
    each = zip(*(solve_each(call, x, dtype, (*index, i)) for i, x in enumerate(a)), strict=True)
    return Solution(*(None if x[0] is None else da.stack(x) for x in each))


class _Solve:
    """`index` names the matrix in errors."""

    def __init__(self, call: Call, a: da.Array, dtype: np.dtype, index: tuple[int, ...]) -> None:
        sizes = tuple(filter(None, min(a.chunks, key=max)))
        self.a = a = a.rechunk((sizes, sizes), method="tasks")
        self.finite = [da.isfinite(a).all()] if call.check_finite else []
        self.graph = Graph([a, *self.finite], (call, index))
        self.call, self.dtype, self.index = self.graph.call, dtype, index
        self.wanted, self.vectors = call.options, call.options.vectors
        self.home = device_of(meta_from_array(a))
        self.device = call.device or self.home
        self.n, self.tile = len(a), max(a.chunks[0])
        self.spans = [range(*bounds) for bounds in pairwise(accumulate(a.chunks[1], initial=0))]
        self.tiling = Tiling(self.n, self.tile, BANDWIDTHS[self.device], self.device, self.vectors)

    def solution(self) -> Solution:
        """Its v comes in blocks of whole columns."""
        scaled, exponent = self.scale()
        ordered, rows = self.sort(scaled)
        band, to_band = reduce_to_band(self.call, self.tiling, self.spans, ordered)
        diagonals, to_tridiagonal = self.chase(band)
        w, v = self.eigenpairs(diagonals, exponent, rows, to_band + to_tridiagonal)
        return Solution(w, v, da.zeros((), dtype=np.int32))

    def scale(self) -> tuple[list[Ref], Ref]:
        """The strips of the scaled matrix, with both triangles, and its exponent."""
        lower, count = self.wanted.lower, len(self.spans)
        raw = []
        for j in range(count):
            tiles = [block(self.a, *sorted((i, j), reverse=lower)) for i in range(count)]
            raw.append(self.call(strips.assemble, tiles, j, lower, self.dtype, self.device))
        largest = [self.call(strips.largest, x) for x in raw]
        finite = [block(x) for x in self.finite]
        exponent = self.call(strips.exponent, largest, finite, self.dtype, self.index)
        return [self.call(strips.scale, x, exponent, self.device) for x in raw], exponent

    def sort(self, scaled: list[Ref]) -> tuple[list[Ref], Ref]:
        """The strips with the rows and columns sorted by size, and `Sorted.rows`."""
        call, device, sources = self.call, self.device, list(zip(scaled, self.spans, strict=True))
        rows = call(strips.order, [call(strips.measure, *x) for x in sources])
        picked = [
            [call(strips.pick, strip, rows, own, span, device) for strip, own in sources]
            for span in self.spans
        ]
        return [call(strips.gather, parts, rows, device) for parts in picked], rows

    def chase(self, band: Ref) -> tuple[list[Ref], list[Ref]]:
        """The chunks of (d, e), and the chase's Q as a product of groups of sweeps."""
        diagonals, groups, sweeps = [], [], self.tiling.group * self.tiling.b
        for _ in range(0, max(1, self.n - 1), sweeps):
            chased = self.call(columns.chase, band, sweeps, self.vectors, self.device)
            chunk, group, band = (self.call(getitem, chased, i) for i in range(3))
            diagonals.append(chunk)
            groups.append(group)
        return diagonals, groups

    def eigenpairs(
        self, diagonals: list[Ref], exponent: Ref, rows: Ref, groups: list[Ref]
    ) -> tuple[da.Array, da.Array | None]:
        call, device, index = self.call, self.device, self.index
        wanted = range(self.n)[self.wanted.columns(self.n)]
        spans = self.spans
        if len(wanted) < self.n:
            spans = [wanted[i : i + self.tile] for i in range(0, len(wanted), self.tile)]
        tree = call(columns.solve_tree, diagonals, exponent, wanted, self.vectors, index, device)
        values = [call(columns.eigenvalues, tree, x, self.home) for x in spans]
        vectors = []
        for span in spans if self.vectors else ():
            z = call(columns.select, tree, span, device)
            for group in reversed(groups):
                z = call(columns.reflect, z, group, self.dtype)
            vectors.append(call(columns.deliver, z, rows, device, self.home))

        widths = tuple(map(len, spans))
        w = self.graph.array("w", values, (widths,), real_dtype(self.dtype))
        if not self.vectors:
            return w, None
        return w, self.graph.array("v", vectors, ((self.n,), widths), self.dtype)
