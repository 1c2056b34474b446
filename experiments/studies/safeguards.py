"""What do Gu and Eisenstat's weights and the pole-plus-offset form of a root buy?

The NumPy stages do the arithmetic whatever the device: a tree without its safeguards breaks
invariants on which the kernels' indexing relies. "No Gu–Eisenstat" builds the vectors from the
given z. "No offset" rounds each root to one number, which is kept off its pole. Errors are in n
eps.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from experiments.studies import trees
from experiments.studies.study import Report, Study, grouped, main, panels, table
from stedc.arrays import namespace
from stedc.records import Array, Roots, Secular
from stedc.reference import ratios
from stedc.stages import Stages
from stedc.stock import stock_stages

FAMILIES = (
    "gaussian",
    "eig7",
    "toeplitz",
    "wilkinson",
    "glued_wilkinson",
    "rotated_glued_wilkinson",
    "planted_geometric",
    "leaderboard_repeated",
    "leaderboard_clustered",
    "leaderboard_nearrank",
)
DTYPES = ("float32", "float64")
ORDER = 400
MEASURES = ("residual", "orthogonality")
DRAWN = (1e-3, 1e16)  # ratios outside this range, failures too, are drawn at its edge


class Row(NamedTuple):
    n: int
    family: str
    dtype: str
    variant: str
    residual: float
    orthogonality: float


def given_weights(equation: Secular, roots: Roots) -> Array:
    """The `weights` stage without Gu and Eisenstat: the z of the equation, as it is."""
    return equation.z.copy()


def with_plain_roots(secular: Callable[[Secular], Roots]) -> Callable[[Secular], Roots]:
    """A `secular` stage whose roots are rounded to single numbers.

    A root that would land on its pole goes to the next number, which spares a division by zero.
    """

    def solve(equation: Secular) -> Roots:
        xp, roots = namespace(equation.z), secular(equation)
        live = xp.arange(equation.z.shape[1]) < equation.count[:, None]
        pole = xp.take_along_axis(equation.poles, xp.where(live, roots.origin, 0), axis=1)
        pole, offset = xp.where(live, pole, 0), xp.where(live, roots.offset, 0)
        root = pole + offset
        root = xp.where(root == pole, xp.nextafter(pole, pole + xp.sign(offset)), root)
        return roots._replace(offset=xp.ascontiguousarray(root - pole))

    return solve


def variants(stock: Stages) -> dict[str, Stages]:
    plain = with_plain_roots(stock.secular)
    return {
        "stock": stock,
        "no Gu–Eisenstat": replace(stock, weights=given_weights),
        "no offset": replace(stock, secular=plain),
        "neither": replace(stock, weights=given_weights, secular=plain),
    }


@np.errstate(all="ignore")
def measure(study: Study, n: int = ORDER, families: Sequence[str] = FAMILIES) -> list[Row]:
    study.device, rows = "cpu", []
    for family, dtype in study.each([(name, dtype) for name in families for dtype in DTYPES]):
        t, sets = trees.reduced(family, n, dtype, study.seed, "cpu"), variants(stock_stages("cpu"))
        rows += [Row(n, family, dtype, name, *t.errors(stages)) for name, stages in sets.items()]
    return rows


def report(rows: list[Row]) -> Report:
    by_variant = grouped(rows, "variant")
    figure, grid = panels(2, 2, height=3.4, sharey=True)
    for pair, dtype in zip(grid, DTYPES, strict=True):
        for axes, name in zip(pair, MEASURES, strict=True):
            for ((variant,), group), marker in zip(by_variant.items(), "ox+D", strict=True):
                same = [row for row in group if row.dtype == dtype]
                errors = np.clip([getattr(row, name) for row in same], *DRAWN)
                names = [row.family for row in same]
                axes.plot(errors, names, marker, fillstyle="none", ms=8, mew=1.5, label=variant)
            axes.axvline(ratios.LIMIT, color="black", linestyle=":", label="limit")
            axes.set(xscale="log", xlabel=f"{name} / (n eps)", title=dtype)
        pair[0].set_ylabel("family")
    grid[0, 0].invert_yaxis()
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside right center")

    def failures(group: list[Row], *names: str) -> int:
        return sum(max(getattr(row, name) for name in names) > ratios.LIMIT for row in group)

    cells = [
        (variant, failures(group, *MEASURES), *(failures(group, name) for name in MEASURES))
        for (variant,), group in by_variant.items()
    ]
    counts = ", ".join(f"{variant} {failed}" for variant, failed, *_ in cells)
    title = f"Failures among {len(rows) // len(cells)} matrices of n = {rows[0].n}: {counts}"
    return Report(title, figure, table(["variant", "failures", *MEASURES], cells))


if __name__ == "__main__":
    main("safeguards", Row, measure, report)
