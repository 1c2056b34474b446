"""How does the error of each stage grow with n, for us and for LAPACK on the same matrices?

Errors are 1-norms in eps, not in n eps. The residuals AQ − QT, TZ − ZΛ and AV − VΛ are divided by
‖A‖₂, and a leaf's by its own 1-norm. That of the back-transformation is its distance from a product
with the explicit Q. The tree includes its leaves. LAPACK runs sytrd, steqr, stedc and ormtr.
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
from stedc.reference.lapack import dense
from stedc.reference.ratios import norm, widen
from stedc.stages import Stages
from stedc.stock import stock_stages

DTYPES = ("float32", "float64")
MEASURES = ("residual", "orthogonality")
STAGES = ("reduction", "leaves", "tree", "back-transformation", "whole solve")
FAMILIES = ("gaussian", "planted_even", "planted_geometric", "rotated_glued_wilkinson")
ORDERS = {"cpu": [32 << k for k in range(6)], "cuda": [64 << k for k in range(6)]}


class Row(NamedTuple):
    """Over the families. The powers are the p of each family's best fit, error = c nᵖ."""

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
    a64, q64, z64, v64, w64 = map(widen, (a, q, z, v, w))
    # The 2-norm is the same for A and T, so the stages' residuals can be compared.
    unit = eps * abs(w64).max()
    errors = {
        ("residual", "reduction"): norm(a64 @ q64 - _times_tridiagonal(q64, d, e)) / unit,
        ("residual", "leaves"): of_leaves * leaf,
        ("residual", "tree"): norm(_times_tridiagonal(z64[0].T, d, e).T - z64 * w64) / unit,
        ("residual", "back-transformation"): norm(v64 - q64 @ z64) / eps,
        ("residual", "whole solve"): norm(a64 @ v64 - v64 * w64) / unit,
        ("orthogonality", "reduction"): ratios.orthogonality(q) * n,
        ("orthogonality", "leaves"): ratios.orthogonality(leaves_v) * leaf,
        ("orthogonality", "tree"): ratios.orthogonality(z) * n,
        ("orthogonality", "whole solve"): ratios.orthogonality(v) * n,
    }
    return {key: float(error.max()) for key, error in errors.items()}


def _times_tridiagonal(x: Array, d: Array, e: Array) -> Array:
    product, e = x * widen(d), widen(e)
    product[..., 1:] += x[..., :-1] * e
    product[..., :-1] += x[..., 1:] * e
    return product


def errors_of_both(study: Study, family: str, dtype: str, n: int) -> dict[tuple, float]:
    """By (measure, stage, solver)."""
    a = matrix(family, n, batch=1, dtype=dtype, seed=study.seed, device=study.device)
    stages = stock_stages(study.device)
    swaps = {"tridiagonalize": dense.tridiagonalize, "leaves": dense.solve_leaves}
    of_lapack = replace(stock_stages("cpu"), leaf_size=stages.leaf_size, **swaps)
    both = {
        "ours": stage_errors(a, stages, lambda d, e: trees.Tridiagonal(d, e).solve(stages)),
        "LAPACK": stage_errors(move(a, "cpu"), of_lapack, dense.solve_tree),
    }
    return {(*key, solver): x for solver, errors in both.items() for key, x in errors.items()}


def powers(orders: Sequence[int], errors: Array) -> Array:
    """The p of the best fit error = c nᵖ to each column of errors (orders, families)."""
    return np.polyfit(np.log(orders), np.log(errors), 1)[0]


def measure(study: Study, orders: Sequence[int] = ()) -> list[Row]:
    found = {
        n: {x: [errors_of_both(study, family, x, n) for family in FAMILIES] for x in DTYPES}
        for n in study.each(orders or ORDERS[study.device])
    }
    orders, rows = list(found), []
    for dtype in DTYPES:
        for key in found[orders[0]][dtype][0]:
            errors = np.array([[one[key] for one in found[n][dtype]] for n in orders])
            fit = _spread(powers(orders, errors) if len(orders) > 1 else np.nan)
            rows += [
                Row(dtype, *key, n, *_spread(x), *fit) for n, x in zip(orders, errors, strict=True)
            ]
    return rows


def _spread(values: Array) -> list[float]:
    return np.quantile(values, [0, 0.5, 1]).tolist()


def _power(row: Row) -> str:
    return f"{row.median_power:.2f} ({row.least_power:.2f} to {row.most_power:.2f})"


def report(rows: list[Row]) -> Report:
    figure, grid = panels(2, 2, height=3.6, sharex=True, sharey=True)
    for (dtype, name, stage, solver), group in grouped(rows, *Row._fields[:4]).items():
        axes, color = grid[MEASURES.index(name), DTYPES.index(dtype)], f"C{STAGES.index(stage)}"
        n, least, median, most = np.array([row[4:8] for row in group]).T
        if solver == "ours":
            axes.loglog(n, median, "o-", ms=4, color=color, label=stage)
            axes.fill_between(n, least, most, color=color, alpha=0.12, linewidth=0)
        else:
            axes.loglog(n, median, "x--", color=color, linewidth=1)
        axes.set(title=dtype, xlabel="n", ylabel=f"{name} / eps")
    grid[0, 0].plot([], [], "x--", color="gray", linewidth=1, label="LAPACK's")
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside right center")
    first, last = rows[0].n, rows[-1].n
    fits = [
        (*key, *map(_power, pair), *(x.median for x in pair))
        for key, pair in grouped([row for row in rows if row.n == last], *Row._fields[:3]).items()
    ]
    header = [*Row._fields[:3], "our p", "LAPACK's p", f"ours at {last}", "LAPACK's"]
    title = f"Errors from n = {first} to {last}: the median of several families, and our range"
    return Report(title, figure, table(header, fits))


if __name__ == "__main__":
    main("growth", Row, measure, report)
