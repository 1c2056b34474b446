"""Does sorting the leaves pay? Merging sorted halves by bisearch, beside a full sort each level."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from experiments.studies import trees
from experiments.studies.study import Study, panels, table
from stedc.arrays import namespace
from stedc.backends import stock_stages
from stedc.records import Array, RankOne, Spectrum, Torn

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
    tree_by_bisearch: float
    tree_by_sort: float
    eigenvalue_difference: float


def order_by_sorting(halves: Spectrum, torn: Torn) -> RankOne:
    """The `order` stage, making no use of the halves' being sorted."""
    xp, half = namespace(halves.w), halves.w.shape[1]
    left, right = halves.ends[0::2], halves.ends[1::2]
    coupling = torn.e.reshape(-1, 2 * half)[:, half - 1]
    first = xp.where(coupling[:, None] < 0, -right[:, 0], right[:, 0])
    z = xp.concatenate([left[:, 1], first], axis=1) * halves.w.dtype.type(0.5**0.5)
    ends = xp.zeros((len(z), 2, 2 * half), z.dtype)
    ends[:, 0, :half], ends[:, 1, half:] = left[:, 0], right[:, 1]

    source = _argsort(halves)
    update = RankOne(
        poles=xp.take_along_axis(halves.w.reshape(z.shape), source, axis=1),
        z=xp.take_along_axis(z, source, axis=1),
        rho=abs(coupling + coupling),
        ends=xp.take_along_axis(ends, source[:, None], axis=2),
        source=source.astype(np.int32),
    )
    return RankOne._make(map(xp.ascontiguousarray, update))


def _argsort(halves: Spectrum) -> Array:
    poles = halves.w.reshape(len(halves.w) // 2, -1)
    return namespace(poles).argsort(poles, axis=1, kind="stable")


def measure(study: Study, batch: int, n: int) -> Row:
    t, stock = trees.gaussian(batch, n, study.seed, study.device), stock_stages(study.device)
    levels = []

    def keep_input(halves: Spectrum, torn: Torn) -> RankOne:
        levels.append((halves, torn))
        return stock.order(halves, torn)

    sorting = replace(stock, order=order_by_sorting)
    difference = t.solve(replace(stock, order=keep_input)).check().w - t.solve(sorting).check().w
    # Like with like: neither timed set has fused kernels, or checks what a stage returns.
    searching, sorting = replace(stock), replace(stock, order=order_by_sorting, trusted=None)
    return Row(
        f"{batch} × {n}",
        study.ms(lambda: [stock.order(*level) for level in levels]),
        study.ms(lambda: [order_by_sorting(*level) for level in levels]),
        study.ms(lambda: [_argsort(halves) for halves, _ in levels]),
        study.ms(lambda: t.solve(searching)),
        study.ms(lambda: t.solve(sorting)),
        float(abs(difference).max()),
    )


def run(study: Study, shapes: Sequence[tuple[int, int]] = ()) -> list[Row]:
    rows = [measure(study, *shape) for shape in study.each(shapes or SHAPES[study.device])]
    figure, grid = panels(1, 2, height=5, sharey=True)
    bars = {
        "The order stage, all levels": ["order_by_bisearch", "order_by_sort", "argsort_alone"],
        "The whole tree": ["tree_by_bisearch", "tree_by_sort"],
    }
    places, labels = np.arange(len(rows)), ["bisearch", "full sort", "its argsort alone"]
    for axes, (title, names) in zip(grid[0], bars.items(), strict=True):
        for k, name in enumerate(names):
            ms = [getattr(row, name) for row in rows]
            drawn = axes.barh(places + (k - 1) * 0.27, ms, 0.27, label=labels[k])
            axes.bar_label(drawn, fmt=" %.3g", fontsize="small")
        axes.set(title=title, xlabel="time, ms")
        axes.margins(x=0.12)
    grid[0, 0].set(yticks=places, yticklabels=[row.shape for row in rows], ylabel="batch × n")
    grid[0, 0].invert_yaxis()
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside right center")
    factors = [row.tree_by_sort / row.tree_by_bisearch for row in rows]
    study.save(
        f"With a full sort at each level, the tree takes {min(factors):.2f} to "
        f"{max(factors):.2f} times as long",
        figure,
        "Times in ms, with vectors, on the tridiagonal forms of Gaussian float64 matrices. Neither "
        "tree uses fused kernels or replay. The sorting stage is made of array operations, so "
        "the library's argsort is also timed alone. The leaves are sorted in both trees.",
        table([name.replace("_", " ") for name in Row._fields], rows),
    )
    return rows


if __name__ == "__main__":
    run(Study.from_command_line("sorting", __doc__))
