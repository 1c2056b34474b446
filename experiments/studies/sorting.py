"""Does sorting the leaves pay? Merging sorted halves by bisearch, beside a full sort each level.

The rival stage is written in array calls, so its sort is also timed alone: only that part is the
price of sorting. All times are of unfused stages, with vectors, on Gaussian float64 matrices.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from experiments.studies import trees
from experiments.studies.study import Report, Study, main, panels, table
from stedc.arrays import namespace
from stedc.records import Array, RankOne, Spectrum, Torn
from stedc.stock import stock_stages
from stedc.tree.order import torn_term

SHAPES = {
    "cpu": [(256, 32), (32, 128), (1, 256), (1, 1024)],
    "cuda": [(4096, 64), (1024, 128), (640, 512), (8, 2048), (1, 1024), (1, 8192)],
}


class Row(NamedTuple):
    """Times are in ms, and those of the stage are summed over the levels."""

    shape: str
    order_by_bisearch: float
    order_by_sort: float
    argsort_alone: float
    tree: float
    eigenvalue_difference: float


def order_by_sorting(halves: Spectrum, torn: Torn) -> RankOne:
    """The `order` stage, making no use of the halves' being sorted."""
    xp, half = namespace(halves.w), halves.w.shape[1]
    left, right = halves.ends[0::2], halves.ends[1::2]
    rho, above, below = torn_term(torn, half)
    z = xp.concatenate([above[:, None] * left[:, 1], below[:, None] * right[:, 0]], axis=1)
    ends = xp.zeros((len(z), 2, 2 * half), z.dtype)
    ends[:, 0, :half], ends[:, 1, half:] = left[:, 0], right[:, 1]

    source = _argsort(halves)
    update = RankOne(
        poles=xp.take_along_axis(halves.w.reshape(z.shape), source, axis=1),
        z=xp.take_along_axis(z, source, axis=1),
        rho=rho,
        ends=xp.take_along_axis(ends, source[:, None], axis=2),
        source=source.astype(np.int32),
    )
    return RankOne._make(map(xp.ascontiguousarray, update))


def _argsort(halves: Spectrum) -> Array:
    poles = halves.w.reshape(len(halves.w) // 2, -1)
    return namespace(poles).argsort(poles, axis=1, kind="stable")


def measure_shape(study: Study, batch: int, n: int) -> Row:
    t, stock = trees.gaussian(batch, n, study.seed, study.device), stock_stages(study.device)
    levels = []

    def keep_input(halves: Spectrum, torn: Torn) -> RankOne:
        levels.append((halves, torn))
        return stock.order(halves, torn)

    sorting = replace(stock, order=order_by_sorting)
    difference = t.solve(replace(stock, order=keep_input)).check().w - t.solve(sorting).check().w
    unfused = replace(stock)
    return Row(
        f"{batch} × {n}",
        study.ms(lambda: [stock.order(*level) for level in levels]),
        study.ms(lambda: [order_by_sorting(*level) for level in levels]),
        study.ms(lambda: [_argsort(halves) for halves, _ in levels]),
        study.ms(lambda: t.solve(unfused)),
        float(abs(difference).max()),
    )


def measure(study: Study, shapes: Sequence[tuple[int, int]] = ()) -> list[Row]:
    return [measure_shape(study, *shape) for shape in study.each(shapes or SHAPES[study.device])]


def report(rows: list[Row]) -> Report:
    figure, grid = panels(1, 1, height=4.6)
    axes, places = grid[0, 0], np.arange(len(rows))
    times = np.array([row[1:4] for row in rows]).T
    searching, rival, sort = 100 * times / [row.tree for row in rows]
    bars = [
        axes.barh(places - 0.2, searching, 0.4, label="the whole stage, by bisearch"),
        axes.barh(places + 0.2, sort, 0.4, label="the library's argsort alone"),
    ]
    rest, label = np.maximum(rival - sort, 0), "the rival's other array calls,\nwhich sort nothing"
    axes.barh(places + 0.2, rest, 0.4, left=sort, color="lightgray", label=label)
    for drawn in bars:
        axes.bar_label(drawn, fmt=" %.1f", fontsize="small")
    axes.set_yticks(places, [f"{row.shape} ({row.tree:.3g} ms)" for row in rows])
    axes.set(xlabel="time of all levels, in % of the unfused tree's", ylabel="batch × n (tree)")
    axes.invert_yaxis()
    figure.legend(loc="outside right center")
    title = (
        f"Ordering by bisearch takes {searching.min():.1f} to {searching.max():.1f}% of the tree's "
        f"time; a sort alone would take {sort.min():.1f} to {sort.max():.1f}%"
    )
    return Report(title, figure, table([name.replace("_", " ") for name in Row._fields], rows))


if __name__ == "__main__":
    main("sorting", Row, measure, report)
