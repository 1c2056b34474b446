"""The checks of the stages as a figure: errors, times, deflation and iterations."""

from collections import defaultdict

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from stedc.cli.stage_report import SUMS, Report, StageSummary
from stedc.reference import StageCheck
from stedc.reference.ratios import LIMIT

_FLOOR, _CEILING = 1e-4, 1e6  # errors beyond these are drawn on them


def draw(report: Report) -> Figure:
    steps = [step for step in report.steps() if step.worst.seconds is not None]
    figure = Figure(figsize=(12, 9), dpi=110, layout="constrained")
    figure.suptitle(report.title(), parse_math=False)
    (errors, times), (shares, iterations) = figure.subplots(2, 2, height_ratios=(5, 3))
    stages: defaultdict[str, list[StageCheck]] = defaultdict(list)
    for row, _ in steps:
        stages[row.stage].append(row)
    _errors(errors, stages)
    _times(times, {name: rows for name, rows in stages.items() if name not in ("merge", "tree")})
    _shares(shares, [step for step in steps if step.shares])
    _iterations(iterations, stages.get("secular", []))
    return figure


def _errors(axes: Axes, stages: dict[str, list[StageCheck]]) -> None:
    """A mark for each level, from the leaves at the top to the root at the bottom."""
    rows = [row for levels in stages.values() for row in levels]
    y = np.concatenate(
        [i + np.linspace(-0.4, 0.4, len(x) + 2)[1:-1] for i, x in enumerate(stages.values())]
    )
    ours = np.clip([row.ours for row in rows], _FLOOR, _CEILING)
    theirs = np.clip(np.array([row.lapack for row in rows], float), _FLOOR, _CEILING)
    axes.plot(ours, y, "o", markersize=5, label="ours")
    axes.plot(theirs, y, "x", label="LAPACK")
    if (failed := np.array([bool(row.lapack_failure) for row in rows])).any():
        axes.plot(theirs[failed], y[failed], "ks", fillstyle="none", ms=10, label="LAPACK failed")
    axes.axvline(LIMIT, color="tab:red", linestyle="--", label="limit")
    axes.set_xscale("log")
    axes.set_xlabel(f"worst error, in units of size × eps (0 is drawn at {_FLOOR:g})")
    axes.set_title("Error: a mark for each level", loc="left")
    axes.legend(
        ncols=4,
        loc="lower right",
        bbox_to_anchor=(1, 1),
        fontsize=9,
        columnspacing=0.6,
        handletextpad=0.2,
        frameon=False,
        borderaxespad=0,
    )
    _name_stages(axes, list(stages))


def _times(axes: Axes, stages: dict[str, list[StageCheck]]) -> None:
    totals = [1e3 * sum(row.seconds or 0 for row in rows) for rows in stages.values()]
    colours = ["tab:gray" if name in SUMS else "tab:blue" for name in stages]
    axes.bar_label(axes.barh(range(len(stages)), totals, color=colours), fmt="%.2f", padding=3)
    axes.margins(x=0.15)
    axes.set_xlabel("time (ms)")
    axes.set_title("Time: all levels together", loc="left")
    _name_stages(axes, list(stages))


def _shares(axes: Axes, steps: list[StageSummary]) -> None:
    levels = range(1, len(steps) + 1)
    small, rotated = (
        [100 * step.shares[rule].ours for step in steps]
        for rule in ("share small z", "share rotated")
    )
    axes.bar(levels, small, color="tab:blue", label="small z")
    axes.bar(levels, rotated, bottom=small, color="tab:green", label="rotation")
    theirs = [100 * (step.shares["share deflated"].lapack or 0) for step in steps]
    axes.plot(levels, theirs, "x", color="tab:orange", mew=2, clip_on=False, label="LAPACK, both")
    axes.set(ylabel="eigenvalues deflated (%)", ylim=(0, 119), yticks=range(0, 101, 20))
    _by_level(axes, "Deflation")


def _iterations(axes: Axes, rows: list[StageCheck]) -> None:
    levels, most = range(1, len(rows) + 1), [row.most_iterations or 0 for row in rows]
    axes.plot(levels, [row.mean_iterations or 0 for row in rows], "o-", label="mean")
    axes.plot(levels, most, "s--", label="most")
    axes.set(ylabel="iterations for one root", ylim=(0, 1.25 * max([1, *most])))
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    _by_level(axes, "Secular iterations")


def _name_stages(axes: Axes, names: list[str]) -> None:
    axes.set_yticks(range(len(names)), ["ordinary call" if x == "syevd" else x for x in names])
    axes.set(ylabel="stage", ylim=(len(names) - 0.5, -0.5), axisbelow=True)
    axes.grid(alpha=0.3)


def _by_level(axes: Axes, title: str) -> None:
    axes.set_title(title, loc="left")
    axes.set_xlabel("level of merges (1 joins the leaves)")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.legend(ncols=3, loc="upper left")
