"""The figure of `relative_deflation`: what it buys, what it costs, and what sorting adds."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter, ScalarFormatter

from experiments.studies.study import grouped

STYLES: dict[str, dict[str, Any]] = {
    "ours": {"color": "#0072B2", "marker": "o", "lw": 2.6, "ms": 5, "zorder": 4},
    "ours, unsorted": {"color": "#56B4E9", "marker": "o", "mfc": "white", "ls": "--"},
    "LAPACK's rule": {"color": "#D55E00", "marker": "s", "zorder": 3},
    "evd": {"color": "#E69F00", "marker": "x", "ls": "--"},
    "evr": {"color": "#CC79A7", "marker": "^", "ls": "-."},
    "QL": {"color": "#009E73", "marker": "+", "ms": 7, "zorder": 5},
    "Jacobi": {"color": "#444444", "marker": ".", "ls": ":"},
}
LEGEND = {"LAPACK's rule": "ours with LAPACK's rule", "QL": "QL, no vectors"}
LEGEND |= {"Jacobi": "Jacobi, no vectors"}
GRADING, LOST = "decades that the variances span", 1e9
ORDERS_OF_ROWS = {
    "shuffled": ("Shuffled rows", GRADING),
    "step": ("One step between two scales", GRADING),
    "rotated": ("A graded spectrum in a random basis", "decades that the eigenvalues span"),
}


def draw(rows: list, order: int, decades: float) -> Figure:
    """`order` is that of the sweeps over the grading, and `decades` that of the sweep over n."""
    figure = Figure(figsize=(12, 12), layout="constrained")
    parts = figure.subfigures(3)
    errors, shares, sorting = (part.subplots(1, 3, sharey=True) for part in parts)
    headings = "What it buys", "What it costs", "Where sorting the rows helps, and where it cannot"
    for part, heading in zip(parts, headings, strict=True):
        part.suptitle(heading, x=0.005, ha="left", fontweight="bold", color="#333333")

    families = grouped(rows, "family")
    falling, collection = families["falling",], families["STCollection",]
    sweeps = (
        ([x for x in falling if x.n == order], "decades", GRADING, f"n = {order}"),
        ([x for x in falling if x.decades == decades], "n", "n", f"{decades} decades"),
    )
    for column, (some, along, label, title) in enumerate(sweeps):
        for axes, measure in (errors[column], "error"), (shares[column], "share_deflated"):
            _sweep(axes, some, along, measure)
            axes.set(xlabel=label, title=f"Falling variances, {title}")
    _ranked(errors[2], collection)
    _shares_beside_ours(shares[2], collection)
    for axes, (family, (title, label)) in zip(sorting, ORDERS_OF_ROWS.items(), strict=True):
        _sweep(axes, families[family,], "decades", "error")
        axes.set(xlabel=label, title=f"{title}, n = {order}")

    for axes in *errors, *sorting:
        axes.set(yscale="log", ylim=(1e-17, LOST), yticks=10.0 ** np.arange(-16, 9, 4))
        axes.axhspan(1, LOST, color="0.92", zorder=0)
    for axes in errors[0], sorting[0]:
        axes.set_ylabel("largest relative error of an eigenvalue")
        axes.text(0.02, 0.96, "no correct digit", va="top", transform=axes.transAxes, color="0.3")
    shares[0].set(ylabel="share of eigenvalues deflated", ylim=(-0.03, 1.03))
    shares[0].yaxis.set_major_formatter(PercentFormatter(1))
    for letter, axes in zip("abcdefghi", (*errors, *shares, *sorting), strict=True):
        title = axes.get_title()
        axes.set_title("")
        axes.set_title(f"({letter}) {title}", loc="left", fontsize="medium")
        axes.grid(alpha=0.3)
        axes.spines[["top", "right"]].set_visible(False)
    lines = dict(zip(*reversed(sorting[0].get_legend_handles_labels()), strict=True))
    handles, names = [lines[x] for x in STYLES], [LEGEND.get(x, x) for x in STYLES]
    parts[0].legend(handles, names, loc="outside lower center", ncols=len(names), frameon=False)
    return figure


def _style(solver: str) -> dict[str, Any]:
    return {"lw": 1.3, "ms": 4, "label": solver} | STYLES[solver]


def _sweep(axes: Axes, rows: list, along: str, measure: str) -> None:
    """The median over the seeds, in a band from the least to the most."""
    known = sorted(
        (x for x in rows if getattr(x, measure) is not None), key=lambda x: getattr(x, along)
    )
    for (solver,), group in grouped(known, "solver").items():
        points = grouped(group, along)
        x = [key for (key,) in points]
        values = [np.sort([getattr(row, measure) for row in same]) for same in points.values()]
        least, median, most = np.array([(y[0], np.median(y), y[-1]) for y in values]).T
        axes.plot(x, median, **_style(solver))
        axes.fill_between(x, least, most, color=STYLES[solver]["color"], alpha=0.13, lw=0)
    if along == "n":
        axes.set_xscale("log", base=2)
        axes.xaxis.set_major_formatter(ScalarFormatter())


def _ranked(axes: Axes, rows: list) -> None:
    for (solver,), group in grouped(rows, "solver").items():
        errors = np.sort([row.error for row in group])[::-1]
        axes.plot(np.arange(1, len(errors) + 1), errors, **_style(solver), markevery=slice(6))
    axes.set(xscale="log", xlabel="matrices, from each solver's worst to its best")
    ticks = [x for x in (1, 3, 10, 30) if x <= len(errors)]
    axes.set_xticks(ticks, map(str, ticks))
    axes.set_title(f"STCollection, {len(errors)} matrices")


def _shares_beside_ours(axes: Axes, rows: list) -> None:
    ours = {row.matrix: row.share_deflated for row in rows if row.solver == "ours"}
    for solver in "LAPACK's rule", "evd":
        theirs = [row for row in rows if row.solver == solver and row.share_deflated is not None]
        points = [ours[row.matrix] for row in theirs], [row.share_deflated for row in theirs]
        axes.plot(*points, **_style(solver) | {"ls": "", "alpha": 0.8})
    axes.axline((0, 0), slope=1, color=STYLES["ours"]["color"], lw=2, zorder=1)
    axes.set(xlabel="share that our rule deflates", title="STCollection, a mark for each matrix")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
