"""What does a looser deflation tolerance cost in error, and save in time?"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import stedc
from experiments.studies import trees
from experiments.studies.study import Study, grouped, panels, table
from stedc.records import Roots, Secular
from stedc.reference import ratios
from stedc.tree.deflate import TOLERANCE

FAMILIES = ("gaussian", "planted_geometric", "glued_wilkinson", "toeplitz")
TOLERANCES = tuple(2.0**k for k in (-2, 0, 2, 4, 6, 8, 10, 12, 16, 24, 32, 40))
ORDERS = {"cpu": 512, "cuda": 4096}  # powers of two have no padding, which would count as deflated


class Row(NamedTuple):
    family: str
    tolerance: float
    residual: float
    orthogonality: float
    share_deflated: float
    ms: float


def measure(study: Study, family: str, t: trees.Tridiagonal, tolerance: float) -> Row:
    stages = stedc.stock_stages(study.device, deflation_tolerance=tolerance)
    shares = []

    def count_deflated(equation: Secular) -> Roots:
        shares.append(1 - int(equation.count.sum()) / equation.z.size)
        return stages.secular(equation)

    errors = t.errors(replace(stages, secular=count_deflated))
    ms = study.ms(lambda: t.solve(stages))
    return Row(family, tolerance, *errors, sum(shares) / len(shares), ms)


def run(study: Study, n: int = 0, tolerances: Sequence[float] = TOLERANCES) -> list[Row]:
    n, rows = n or ORDERS[study.device], []
    for family in study.each(FAMILIES):
        t = trees.reduced(family, n, "float64", study.seed, study.device)
        rows += [measure(study, family, t, tolerance) for tolerance in tolerances]

    figure, grid = panels(1, 3, height=4.4, sharex=True)
    labels = {
        "residual": "residual / (n eps ‖T‖)",
        "share_deflated": "share of poles deflated, over all levels",
        "ms": "time of the tree, ms",
    }
    for axes, (name, label) in zip(grid[0], labels.items(), strict=True):
        for (family,), group in grouped(rows, "family").items():
            axes.plot(tolerances, [getattr(row, name) for row in group], "o-", ms=4, label=family)
        axes.axvline(TOLERANCE, color="gray", linestyle="--", label="stock tolerance")
        axes.set(xscale="log", xlabel="deflation tolerance / eps", ylabel=label)
    grid[0, 0].axhline(ratios.LIMIT, color="black", linestyle=":", label="limit")
    grid[0, 0].set_yscale("log")
    grid[0, 0].legend(fontsize="small")
    grid[0, 1].set_ylim(0, 1)
    grid[0, 2].set_ylim(bottom=0)
    study.save(
        f"What does a looser deflation tolerance cost and save? (n = {n}, float64)",
        figure,
        "The tree alone, with vectors, without fused kernels or replay. The tolerance is in eps of "
        f"a merge's norm (stock: {TOLERANCE}), and errors are in n eps (limit: {ratios.LIMIT}).",
        table([name.replace("_", " ") for name in Row._fields], rows),
    )
    return rows


if __name__ == "__main__":
    run(Study.from_command_line("tolerance", __doc__))
