"""What does a looser deflation tolerance cost in error, and save in time?

It runs the tree alone, in float64 with vectors, by the route of an ordinary call. Small orders get
a batch, whose worst counts, also of every other family, and leaves of at most half their rows.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import takewhile
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from experiments.studies import trees
from experiments.studies.study import Report, Study, grouped, main, panels, table
from stedc.arrays import move, namespace
from stedc.records import Roots, Secular
from stedc.reference import NAMES, ratios, spectrum
from stedc.stages import Stages
from stedc.stock import stock_stages
from stedc.tree.deflate import TOLERANCE

FAMILIES = ("gaussian", "eig7", "planted_geometric", "glued_wilkinson", "toeplitz")
OTHERS = "the rest of the gallery"
OTHERS_UP_TO = 64
TOLERANCES = tuple(2.0**k for k in range(0, 17, 2))
# (batch, n). Powers of two have no padding, which would count as deflated.
SHAPES = {"cpu": [(16, 16), (2, 64), (1, 1024)], "cuda": [(16, 16), (2, 64), (1, 4096)]}


class Row(NamedTuple):
    n: int
    family: str
    tolerance: float  # in eps
    residual: float  # in n eps
    orthogonality: float
    planted_error: float | None  # of EIG7's small eigenvalues, in eps
    share_deflated: float
    ms: float | None


def matrices(study: Study, family: str, batch: int, n: int) -> trees.Tridiagonal:
    names = [x for x in NAMES if x not in FAMILIES] if family == OTHERS else [family]
    each = [trees.reduced(x, n, "float64", study.seed, study.device, batch) for x in names]
    return trees.Tridiagonal(*map(namespace(each[0].d).concatenate, zip(*each, strict=True)))


def share_deflated(t: trees.Tridiagonal, stages: Stages) -> float:
    shares = []

    def count(equation: Secular) -> Roots:
        shares.append(1 - int(equation.count.sum()) / equation.z.size)
        return stages.secular(equation)

    t.solve(replace(stages, secular=count))
    return sum(shares) / len(shares)


def measure(
    study: Study, shapes: Sequence[tuple[int, int]] = (), tolerances: Sequence[float] = TOLERANCES
) -> list[Row]:
    rows = []
    cases = [
        (batch, n, family)
        for batch, n in shapes or SHAPES[study.device]
        for family in (*FAMILIES, OTHERS)
        if family != OTHERS or n <= OTHERS_UP_TO
    ]
    for batch, n, family in study.each(cases):
        t = matrices(study, family, batch, n)
        leaf_size = min(stock_stages(study.device).leaf_size, n // 2)
        for tolerance in tolerances:
            stages = stock_stages(study.device, leaf_size=leaf_size, deflation_tolerance=tolerance)
            planted = None
            if family == "eig7":
                error = move(t.solve(stages).w, "cpu") - spectrum(family, n)
                planted = float(abs(error[:, :-1]).max() / np.finfo(float).eps)
            ms = study.ms(partial(t.solve, stages)) if n > OTHERS_UP_TO else None
            cost = share_deflated(t, stages), ms
            rows.append(Row(n, family, tolerance, *t.errors(stages), planted, *cost))
    return rows


def report(rows: list[Row]) -> Report:
    by_order, largest = grouped(rows, "n"), max(row.n for row in rows)
    figure, grid = panels(2, 3, height=3.4, sharex=True)
    residuals = [row.residual for row in rows if row.residual > 0]
    span = min(residuals) / 2, 2 * max(ratios.LIMIT, *filter(np.isfinite, residuals))
    for axes, ((n,), same) in zip(grid[0], by_order.items(), strict=False):
        _by_family(axes, same, "residual")
        axes.axhline(ratios.LIMIT, color="black", linestyle=":", label="limit")
        axes.set(yscale="log", ylim=span, title=f"n = {n}", ylabel="residual / (n eps ‖T‖)")
    planted, shares, times = grid[1]
    for ((n,), same), line in zip(by_order.items(), (":", "--", "-"), strict=False):
        points = [(row.tolerance, row.planted_error) for row in same if row.family == "eig7"]
        planted.plot(*np.transpose(points), line, color="C1", marker=".", label=f"n = {n}")
    planted.set(yscale="log", title="EIG7", ylabel="error of the small eigenvalues / eps")
    planted.legend(fontsize="small", loc="center right")
    _by_family(shares, by_order[largest,], "share_deflated")
    shares.set(title=f"n = {largest}", ylabel="share deflated", ylim=(-0.03, 1.03))
    _by_family(times, by_order[largest,], "ms")
    times.set(title=f"n = {largest}", ylabel="time of the tree, ms", ylim=(0, None))
    for axes in grid.flat:
        axes.axvline(TOLERANCE, color="gray", linestyle="--", label="stock tolerance")
        axes.set(xscale="log", xlabel="deflation tolerance / eps")
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside right center")

    cells = [_summary(n, same) for (n,), same in by_order.items()]
    header = ["n", "loosest within the limit", "time saved there", "EIG7's error there, eps"]
    title = "The loosest tolerance that keeps these ratios: " + ", ".join(
        f"{loosest:g} eps at n = {n}" for n, loosest, *_ in cells
    )
    return Report(title, figure, table([*header, "with the stock tolerance"], cells))


def _by_family(axes: Axes, rows: list[Row], name: str) -> None:
    for (family,), group in grouped(rows, "family").items():
        points = [(row.tolerance, getattr(row, name)) for row in group]
        axes.plot(*np.array(points, float).T, "o-", ms=3, label=family)


def _summary(n: int, rows: list[Row]) -> tuple:
    def is_sound(group: list[Row]) -> bool:
        return all(max(row.residual, row.orthogonality) <= ratios.LIMIT for row in group)

    by_tolerance = grouped(rows, "tolerance")
    *_, loosest = takewhile(is_sound, by_tolerance.values())
    stock = by_tolerance[TOLERANCE,]
    pairs = zip(loosest, stock, strict=True)
    saved = ", ".join(f"{x.family} {1 - x.ms / y.ms:.0%}" for x, y in pairs if x.ms) or None
    planted = (max(row.planted_error or 0 for row in group) for group in (loosest, stock))
    return n, loosest[0].tolerance, saved, *planted


if __name__ == "__main__":
    main("tolerance", Row, measure, report)
