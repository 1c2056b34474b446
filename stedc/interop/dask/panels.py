"""Tasks that reduce the strips to a band, b rows at a time.

`reduce_panel` and `multiply` take turns, and pass only O(n b) entries between them. The strips stay
where they are, and are rewritten once for several panels: see `two_stage/updates.py`. All arrays
are batches of one, and end at the matrix's last column.
"""

from itertools import pairwise
from typing import NamedTuple

from stedc.arrays import namespace
from stedc.interop.dask.steps import BANDWIDTHS, steps_of
from stedc.records import Array, Unitary
from stedc.tridiag.two_stage import updates


class Panel(NamedTuple):
    corner: Array  # its finished rows, from the diagonal on, as far as the band reaches
    v: Array | None  # Vᴴ, over the columns right of its diagonal block; None if there are none
    t: Array | None
    tau: Array | None
    earlier_w: Array | None  # Wᴴ of the panel before, which had to wait for its products


def first_rows(strip: Array, b: int) -> Array:
    return strip[:, :b].copy()


def reduce_panel(products: list[Array], held: list[Panel], device: str) -> Panel:
    """Complete the last panel's update, bring the next rows up to date, and factor them.

    `held` are the panels whose updates the strips have not seen.
    """
    steps, b = steps_of(device), BANDWIDTHS[device]
    rows, w = namespace(products[0]).concatenate(products, axis=2), None
    if held:
        last, algebra = held[-1], steps.algebra
        assert last.v is not None
        x, rows = rows[:, : last.v.shape[1]], rows[:, last.v.shape[1] :]
        (vw, wv), w = _held_updates(held, x.shape[2]), algebra.empty(x.shape, x.dtype)
        stacked = join([*wv, x, last.v])
        updates.complete_update(algebra, stacked, last.t, b, w)
        stacked[:, -2 * w.shape[1] : -w.shape[1]] = w
        left = join([y[:, :, : rows.shape[1]] for y in (*vw, last.v, w)])
        updates.subtract(algebra, left, stacked, rows)
    v, t, tau = steps.factor_rows(rows) if rows.shape[2] > b else (None, None, None)
    return Panel(rows[:, :, : 2 * b].copy(), v, t, tau, w)


def multiply(strip: Array, panel: Panel, width: int, device: str) -> Array:
    """Vᴴ times the last `width` columns of the strip, and under that their next b rows."""
    assert panel.v is not None
    algebra, (_, count, size) = steps_of(device).algebra, panel.v.shape
    rest = strip[:, -size:, -width:]
    rows = rest[:, : BANDWIDTHS[device]]
    both = algebra.empty((1, count + rows.shape[1], width), strip.dtype)
    algebra.gemm_in_runs(panel.v, rest, both[:, :count], size)
    both[:, count:] = rows
    return both


def update(strip: Array, held: list[Panel], beyond: int, width: int, device: str) -> Array:
    """What is left of the strip, after the updates of all but the last of the held panels.

    That is `width` columns, and the matrix has `beyond` more to their right.
    """
    assert held[-1].v is not None
    size = held[-1].v.shape[2]
    vw, wv = _held_updates(held, size)
    rest = strip[:, -size:, -width:].copy()
    own = slice(size - beyond - width, size - beyond)
    updates.subtract(steps_of(device).algebra, join(vw), join([x[:, :, own] for x in wv]), rest)
    return rest


def band_rows(panels: list[Panel], b: int) -> Array:
    """Their part of the band."""
    first = panels[0].corner
    xp = namespace(first)
    corners = xp.zeros((len(panels), b, 2 * b), first.dtype)
    for corner, (own, *_) in zip(corners, panels, strict=True):
        corner[: own.shape[1], : own.shape[2]] = own[0]
    i = xp.arange(b)[:, None]
    band = corners[:, i, i + xp.arange(b + 1)].conj().reshape(1, -1, b + 1)
    band[:, :, 0] = band[:, :, 0].real
    return band[:, : sum(panel.corner.shape[1] for panel in panels)]


def join(chunks: list[Array]) -> Array:
    xp = namespace(chunks[0])
    return xp.ascontiguousarray(xp.concatenate(chunks, axis=1))


def reflectors(panels: list[Panel], device: str) -> tuple[int, Unitary]:
    """How many of the last rows the panels' reflectors act on, and their product."""
    vs, taus = zip(*((x.v, x.tau) for x in panels if x.v is not None), strict=True)
    xp, b = namespace(vs[0]), BANDWIDTHS[device]
    tau, size = xp.concatenate(taus, axis=1), b + vs[0].shape[2]
    rows = xp.zeros((*tau.shape, size), tau.dtype)
    for i, v in enumerate(vs):
        rows[:, i * b : i * b + v.shape[1], (i + 1) * b :] = v
    return size, steps_of(device).reflectors(rows, tau)


def _held_updates(held: list[Panel], size: int) -> tuple[list[Array], list[Array]]:
    """[Vᴴ, Wᴴ, …] and [Wᴴ, Vᴴ, …] in the last `size` columns, for the panels whose W is known."""
    pairs: list[tuple[Array, Array]] = [(x.v, y.earlier_w) for x, y in pairwise(held)]
    vw = [x[:, :, -size:] for pair in pairs for x in pair]
    return vw, [vw[i ^ 1] for i in range(len(vw))]
