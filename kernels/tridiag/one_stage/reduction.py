"""The reduction as a chain of kernels, each of which hands a smaller matrix to the next."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from stedc.kernels.common.products import gemm_in_runs
from stedc.kernels.common.views import contiguous
from stedc.kernels.launch import queue
from stedc.kernels.tridiag import reflectors
from stedc.kernels.tridiag.one_stage import chunks, direct, lanes, panel, resident, triangle
from stedc.kernels.tridiag.one_stage.work import ReductionWork, new_reduction_work
from stedc.kernels.tuning import chains, routes
from stedc.kernels.tuning.layouts import LaneTeam, Team, TriangleTeam
from stedc.kernels.tuning.tuning import Tuning
from stedc.records import Array, Reduction, Unitary


class Reflectors(NamedTuple):
    """Q = H₀ H₁ …, with Hₖ = I - tau[k] v vᴴ and vᴴ in row k, whose 1 is in column k + offset."""

    rows: Array  # (batch, n, n)
    tau: Array  # (batch, n)
    tuning: Tuning
    factors: Callable[[], Array | None] = lambda: None  # formed while the tree is solved
    offset: int = 1

    def apply(self, z: Array) -> Array:
        batch, n, columns = z.shape
        problem, t = (batch, n, columns, self.rows.dtype, self.tuning), self.factors()
        if held := routes.held_slab(*problem):
            return chunks.reflect_chunks(self.rows, self.tau, z, held, self.offset)
        if slab := routes.column_slab(*problem):
            return direct.reflect_columns(self.rows, self.tau, z, slab, self.offset)
        return reflectors.reflect_blocks(self.rows, self.tau, t, z, self.offset, self.tuning)


class FormedQ(NamedTuple):
    """Q itself, formed while the tree of a few matrices leaves most of the card idle."""

    matrix: Callable[[], Array]
    tuning: Tuning

    def apply(self, z: Array) -> Array:
        q = self.matrix()
        z, v = contiguous(z, q.dtype), queue.empty(z.shape, q.dtype)
        gemm_in_runs(q, z, v, q.shape[1], tuning=self.tuning)
        return v


def tridiagonalize(a: Array, vectors: bool, tuning: Tuning) -> Reduction:
    work = new_reduction_work(a)
    reduce_until(work, 0, work.n, tuning)
    if not vectors:
        return Reduction(work.d, work.e, None)
    return Reduction(work.d, work.e, *start_unitaries(a, work.tau, 1, 1, tuning))


def reduce_until(work: ReductionWork, done: int, wanted: int, tuning: Tuning) -> int:
    """Go on from `done` columns with whole links, until at least `wanted` are. Returns how many."""
    (batch, n, _), dtype, start = work.a.shape, work.a.dtype, 0
    while n - start > chains.largest_resident(dtype.itemsize, tuning):
        if not done:
            panel.reduce_panel(work, start, tuning)
        start += panel.PANEL
    chain = chains.resident_chain(batch, n - start, dtype, tuning)
    for link, after in zip(chain, (*chain[1:], chain[-1]), strict=True):
        if start >= wanted:
            break
        if start >= done:
            reduce_link(work, start, link, not isinstance(after.team, TriangleTeam), tuning)
        start += link.steps
    return start


def start_unitaries(
    rows: Array, tau: Array, offset: int, count: int, tuning: Tuning
) -> list[Unitary]:
    """The Q of each of `count` equal parts of a batch. One launch prepares them all."""
    matrices, n, _ = rows.shape
    parts = [slice(i * matrices // count, (i + 1) * matrices // count) for i in range(count)]
    if slab := routes.forming_slab(matrices, n, tuning):
        formed = queue.beside(direct.form_q, rows, tau, slab, offset)
        return [FormedQ(partial(_part, formed, part), tuning) for part in parts]
    if routes.held_slab(matrices // count, n, n, rows.dtype, tuning):
        return [Reflectors(rows[x], tau[x], tuning, offset=offset) for x in parts]
    factors = reflectors.start_factors(rows, tau, offset, tuning)
    return [Reflectors(rows[x], tau[x], tuning, partial(_part, factors, x), offset) for x in parts]


def _part(join: Callable[[], Array | None], part: slice) -> Array | None:
    return None if (whole := join()) is None else whole[part]


def reduce_link(
    work: ReductionWork, start: int, link: chains.Link, both_triangles: bool, tuning: Tuning
) -> None:
    """It leaves the lower triangle of the rest, and the upper one too if that is asked."""
    team, clustered, steps = link
    if isinstance(team, LaneTeam):
        lanes.reduce_rest(work, start, team)
    elif isinstance(team, Team):
        resident.reduce_columns(work, start, steps, team, clustered, tuning)
    else:
        triangle.reduce_columns(work, start, steps, team, clustered, both_triangles, tuning)
