"""How does the error of each stage grow with n, for us and for LAPACK on the same matrices?

Errors are 1-norms in eps, not in n eps. The residuals AQ − QT, TZ − ZΛ and AV − VΛ are divided by
‖A‖₂, and a leaf's by its own 1-norm. The back-transformation has a measure of its own: the distance
of its product from that with the explicit Q. The tree includes its leaves. LAPACK runs sytrd,
steqr, stedc and ormtr. Each family is drawn from several seeds.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from experiments.studies import trees
from experiments.studies.study import Report, Study, grouped, main, panels, table
from stedc.arrays import move, namespace
from stedc.records import Array
from stedc.reference import matrix, ratios
from stedc.reference.checks.judges.errors import dense_tridiagonal
from stedc.reference.extended import difference, extend
from stedc.reference.lapack import dense
from stedc.reference.ratios import norm
from stedc.stages import Stages
from stedc.stock import stock_stages

DTYPES = ("float32", "float64")
MEASURES = ("residual", "orthogonality", "product")
TITLES = {"residual": "residual", "orthogonality": "loss of orthogonality"}
TITLES |= {"product": "Q Z, beside that with an explicit Q"}
SEEDS = 5
STAGES = ("reduction", "leaves", "tree", "back-transformation", "whole solve")
FAMILIES = ("gaussian", "planted_even", "planted_geometric", "rotated_glued_wilkinson")
ORDERS = [32 << k for k in range(6)]


class Row(NamedTuple):
    """Over the families and seeds. The powers are the p of each one's best fit, error = c nᵖ."""

    dtype: str
    measure: str
    stage: str
    solver: str
    n: int
    least: float
    median: float
    most: float
    least_power: float
    median_power: float
    most_power: float
    seeds: int


def stage_errors(a: Array, stages: Stages, solve_tree: Callable) -> dict[tuple[str, str], float]:
    """By (measure, stage), for real a (1, n, n). Each stage is judged on the input that it got."""
    xp, n, eps = namespace(a), a.shape[1], float(np.finfo(a.dtype).eps)
    a = stages.scale(a, True, False).a
    d, e, reflectors = stages.tridiagonalize(a.copy(), True)
    assert reflectors is not None
    q = reflectors.apply(xp.eye(n, dtype=a.dtype)[None])
    torn = stages.tear(d, e, stages.leaf_size)
    leaves, leaves_v = stages.leaves(torn, True)
    w, z, _ = solve_tree(d, e)
    v, leaf = reflectors.apply(z.copy()), torn.d.shape[1]

    of_leaves = ratios.tridiagonal_residual(torn.d, torn.e[:, :-1], leaves.w, leaves_v)
    t = dense_tridiagonal(d, e)
    # The 2-norm is the same for A and T, so the stages' residuals can be compared.
    unit = eps * float(abs(w).max())
    errors = {
        ("residual", "reduction"): norm(difference(extend(a) @ q, extend(q) @ t)) / unit,
        ("residual", "leaves"): of_leaves * leaf,
        ("residual", "tree"): norm(difference(extend(t, z) @ z, extend(z) * w)) / unit,
        ("product", "back-transformation"): norm(difference(v, extend(q) @ z)) / eps,
        ("residual", "whole solve"): norm(difference(extend(a) @ v, extend(v) * w)) / unit,
        ("orthogonality", "reduction"): ratios.orthogonality(q) * n,
        ("orthogonality", "leaves"): ratios.orthogonality(leaves_v) * leaf,
        ("orthogonality", "tree"): ratios.orthogonality(z) * n,
        ("orthogonality", "whole solve"): ratios.orthogonality(v) * n,
    }
    return {key: float(error.max()) for key, error in errors.items()}


def errors_of_both(study: Study, family: str, seed: int, dtype: str, n: int) -> dict[tuple, float]:
    """By (measure, stage, solver)."""
    a = matrix(family, n, batch=1, dtype=dtype, seed=seed, device=study.device)
    stages = stock_stages(study.device)
    swaps = {"tridiagonalize": dense.tridiagonalize, "leaves": dense.solve_leaves}
    of_lapack = replace(stock_stages("cpu"), leaf_size=stages.leaf_size, **swaps)
    both = {
        "ours": stage_errors(a, stages, lambda d, e: trees.Tridiagonal(d, e).solve(stages)),
        "LAPACK": stage_errors(move(a, "cpu"), of_lapack, dense.solve_tree),
    }
    return {(*key, solver): x for solver, errors in both.items() for key, x in errors.items()}


def powers(orders: Sequence[int], errors: Array) -> Array:
    """The p of the best fit error = c nᵖ to each column of errors (orders, matrices)."""
    return np.polyfit(np.log(orders), np.log(errors), 1)[0]


def measure(study: Study, orders: Sequence[int] = (), seeds: int = SEEDS) -> list[Row]:
    matrices = [(family, study.seed + k) for family in FAMILIES for k in range(seeds)]
    found = {
        n: {x: [errors_of_both(study, *one, x, n) for one in matrices] for x in DTYPES}
        for n in study.each(orders or ORDERS)
    }
    orders, rows = list(found), []
    for dtype in DTYPES:
        for key in found[orders[0]][dtype][0]:
            errors = np.array([[one[key] for one in found[n][dtype]] for n in orders])
            fit = _spread(powers(orders, errors) if len(orders) > 1 else np.nan)
            rows += [
                Row(dtype, *key, n, *_spread(x), *fit, seeds)
                for n, x in zip(orders, errors, strict=True)
            ]
    return rows


def _spread(values: Array) -> list[float]:
    return np.quantile(values, [0, 0.5, 1]).tolist()


def _power(row: Row) -> str:
    return f"{row.median_power:.2f} ({row.least_power:.2f} to {row.most_power:.2f})"


def report(rows: list[Row]) -> Report:
    figure, grid = panels(3, 2, height=3.1, sharex=True, sharey=True)
    for (dtype, name, stage, solver), group in grouped(rows, *Row._fields[:4]).items():
        axes, color = grid[MEASURES.index(name), DTYPES.index(dtype)], f"C{STAGES.index(stage)}"
        n, least, median, most = np.array([row[4:8] for row in group]).T
        if solver == "ours":
            axes.loglog(n, median, "o-", ms=4, color=color, label=stage)
            axes.fill_between(n, least, most, color=color, alpha=0.12, linewidth=0)
        else:
            axes.loglog(n, median, "x--", color=color, linewidth=1)
        axes.set(title=f"{dtype}: {TITLES[name]}", xlabel="n", ylabel="1-norm / eps")
    grid[2, 0].plot([], [], "x--", color="gray", linewidth=1, label="LAPACK's")
    handles = [x for axes in grid[::2, 0] for x in axes.get_legend_handles_labels()[0]]
    figure.legend(handles=handles, loc="outside right center")
    first, last = rows[0].n, rows[-1].n
    fits = [
        (*key, *map(_power, pair), *(x.median for x in pair))
        for key, pair in grouped([row for row in rows if row.n == last], *Row._fields[:3]).items()
    ]
    header = [*Row._fields[:3], "our p", "LAPACK's p", f"ours at {last}", "LAPACK's"]
    drawn = f"{len(FAMILIES)} families × {rows[0].seeds} seed{'s' * (rows[0].seeds > 1)}"
    title = f"Errors from n = {first} to {last}: the median of {drawn}, and our range"
    return Report(title, figure, table(header, fits))


if __name__ == "__main__":
    main("growth", Row, measure, report)
