"""Tasks that reduce the strips to a band, b rows at a time.

`reduce_panel` and `multiply` take turns, and pass only O(n b) entries between them. The strips stay
where they are, and are rewritten once for several panels: see `two_stage/updates.py`. All arrays
are batches of one, and end at the matrix's last column.
"""

from typing import NamedTuple

from stedc.arrays import namespace
from stedc.interop.dask.steps import BANDWIDTHS, steps_of
from stedc.records import Array, Unitary
from stedc.tridiag.two_stage import updates


class Panel(NamedTuple):
    corner: Array  # its finished rows, from the diagonal on, as far as the band reaches
    v: Array  # Vᴴ, over the columns right of its diagonal block
    t: Array
    tau: Array
    earlier: list[Array]  # the balanced [Vᴴ, Wᴴ] of the panel before, which waited for its products


def first_rows(strip: Array, b: int) -> Array:
    return strip[:, :b].copy()


def reduce_panel(products: list[Array], held: list[Panel], device: str) -> Panel:
    """Complete the last panel's update, bring the next rows up to date, and factor them.

    `held` are the panels whose updates the strips have not seen.
    """
    steps, b = steps_of(device), BANDWIDTHS[device]
    rows, earlier = join(products, axis=2), []
    if held:
        vw, wv = _complete_updates(rows, held, device)
        rows, earlier = rows[:, held[-1].v.shape[1] :], vw[-2:]
        updates.subtract(steps.blas, join([x[:, :, :b] for x in vw]), wv, rows)
    v, t, tau = steps.factor_rows(rows)
    return Panel(rows[:, :, : 2 * b].copy(), v, t, tau, earlier)


def reduce_rest(
    strips: list[Array],
    widths: list[int],
    products: list[Array],
    held: list[Panel],
    group: int | None,
    device: str,
) -> tuple:
    """The band of the last `widths` columns of the strips, which are joined and reduced whole.

    After it comes their Q, as what `reflectors` returns for each `group` of rows, unless None.
    """
    steps, b, xp, size = steps_of(device), BANDWIDTHS[device], namespace(strips[0]), sum(widths)
    a = join([x[:, -size:, -width:] for x, width in zip(strips, widths, strict=True)], axis=2)
    if held:
        vw, wv = _complete_updates(join(products, axis=2), held, device)
        updates.subtract(steps.blas, join(vw), wv, a)
    band, q = steps.to_band(a, group is not None)
    if q is None or group is None:
        return (band,)
    rows, tau = q[0][:, : size - b, :size], q[1][:, : size - b]
    return band, *(
        (size - i, steps.reflectors(xp.triu(rows[:, i : i + group, i:], b), tau[:, i : i + group]))
        for i in range(0, size - b, group)
    )


def multiply(strip: Array, panel: Panel, width: int, device: str) -> Array:
    """Vᴴ times the last `width` columns of the strip, and under that their next b rows."""
    blas, (_, count, size) = steps_of(device).blas, panel.v.shape
    rest = strip[:, -size:, -width:]
    rows = rest[:, : BANDWIDTHS[device]]
    both = blas.empty((1, count + rows.shape[1], width), strip.dtype)
    blas.gemm_in_runs(panel.v, rest, both[:, :count], size)
    both[:, count:] = rows
    return both


def update(strip: Array, held: list[Panel], beyond: int, width: int, device: str) -> Array:
    """What is left of the strip, after the updates of all but the last of the held panels.

    That is `width` columns, and the matrix has `beyond` more to their right.
    """
    size = held[-1].v.shape[2]
    vw, wv = _held_updates(held, size)
    rest = strip[:, -size:, -width:].copy()
    own = slice(size - beyond - width, size - beyond)
    updates.subtract(steps_of(device).blas, join(vw), join([x[:, :, own] for x in wv]), rest)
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
    return band


def join(chunks: list[Array], axis: int = 1) -> Array:
    xp = namespace(chunks[0])
    return xp.ascontiguousarray(xp.concatenate(chunks, axis=axis))


def reflectors(panels: list[Panel], device: str) -> tuple[int, Unitary]:
    """How many of the last rows the panels' reflectors act on, and their product."""
    xp, b = namespace(panels[0].v), BANDWIDTHS[device]
    tau, size = join([x.tau for x in panels]), b + panels[0].v.shape[2]
    rows = xp.zeros((*tau.shape, size), tau.dtype)
    for i, panel in enumerate(panels):
        rows[:, i * b : i * b + panel.v.shape[1], (i + 1) * b :] = panel.v
    return size, steps_of(device).reflectors(rows, tau)


def _complete_updates(products: Array, held: list[Panel], device: str) -> tuple[list[Array], Array]:
    """[Vᴴ, Wᴴ, …] and the joined [Wᴴ; Vᴴ; …] of all held panels, given the last one's products."""
    blas, last = steps_of(device).blas, held[-1]
    _, count, size = last.v.shape
    (vw, wv), w = _held_updates(held, size), blas.empty(last.v.shape, last.v.dtype)
    stacked = join([*wv, products[:, :count], last.v])
    updates.complete_update(blas, stacked, last.t, BANDWIDTHS[device], w)
    v = last.v.copy()
    blas.balance(v, w, stacked[:, -count:], stacked[:, -2 * count : -count])
    return [*vw, v, w], stacked


def _held_updates(held: list[Panel], size: int) -> tuple[list[Array], list[Array]]:
    """[Vᴴ, Wᴴ, …] and [Wᴴ, Vᴴ, …] in the last `size` columns, for the panels whose W is known."""
    vw = [x[:, :, -size:] for panel in held[1:] for x in panel.earlier]
    return vw, [vw[i ^ 1] for i in range(len(vw))]
