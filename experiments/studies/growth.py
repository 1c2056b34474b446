"""How does the error of each stage grow with n, in both precisions?"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from experiments.studies.study import LAPACK_UP_TO, Study, grouped, panels, table
from stedc import pipeline
from stedc.arrays import move, namespace
from stedc.backends import stock_stages
from stedc.records import Array
from stedc.reference import matrix, ratios
from stedc.reference.lapack import dense
from stedc.reference.ratios import norm, widen
from stedc.stages import Stages

DTYPES = ("float32", "float64")
MEASURES = ("residual", "orthogonality")
STAGES = ("reduction", "leaves", "tree", "back-transformation", "whole solve")
ORDERS = {"cpu": [32 << k for k in range(6)], "cuda": [128 << k for k in range(7)]}


class Row(NamedTuple):
    """Errors are in eps, not in n eps."""

    dtype: str
    measure: str
    stage: str
    n: int
    ours: float
    lapack: float | None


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


def measure(study: Study, n: int, dtype: str) -> list[Row]:
    a = matrix("gaussian", n, batch=1, dtype=dtype, seed=study.seed, device=study.device)
    stages, theirs = stock_stages(study.device), {}
    ours = stage_errors(a, stages, partial(pipeline.solve_tridiagonal, vectors=True, stages=stages))
    if n <= LAPACK_UP_TO:
        swaps = {"tridiagonalize": dense.tridiagonalize, "leaves": dense.solve_leaves}
        of_lapack = replace(stock_stages("cpu"), leaf_size=stages.leaf_size, **swaps)
        theirs = stage_errors(move(a, "cpu"), of_lapack, dense.solve_tree)
    return [Row(dtype, *key, n, error, theirs.get(key)) for key, error in ours.items()]


def exponent(rows: list[Row], solver: str) -> float | None:
    """The p of the best fit error = c nᵖ."""
    points = [(row.n, error) for row in rows if (error := getattr(row, solver))]
    points = [point for point in points if np.isfinite(point[1])]
    return round(float(np.polyfit(*np.log(points).T, 1)[0]), 2) if len(points) > 1 else None


def run(study: Study, orders: Sequence[int] = ()) -> list[Row]:
    cases = [(n, dtype) for n in orders or ORDERS[study.device] for dtype in DTYPES]
    rows = [row for case in study.each(cases) for row in measure(study, *case)]
    series = grouped(rows, "dtype", "measure", "stage")
    figure, grid = panels(2, 2, height=3.6, sharex=True, sharey=True)
    for (dtype, name, stage), group in series.items():
        axes, color = grid[MEASURES.index(name), DTYPES.index(dtype)], f"C{STAGES.index(stage)}"
        n, theirs = [row.n for row in group], np.array([row.lapack for row in group], float)
        axes.loglog(n, [row.ours for row in group], "o-", ms=4, color=color, label=stage)
        axes.loglog(n, theirs, "x--", color=color, linewidth=1)
        axes.set(title=dtype, xlabel="n", ylabel=f"{name} / eps")
    grid[0, 0].plot([], [], "x--", color="gray", linewidth=1, label="LAPACK's")
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside right center")
    fits = [
        (*key, exponent(group, "ours"), exponent(group, "lapack"), group[-1].n, group[-1].ours)
        for key, group in series.items()
    ]
    study.save(
        __doc__,
        figure,
        "One Gaussian matrix of each order. Errors are 1-norms in eps, not in n eps. The residuals "
        "AQ − QT, TZ − ZΛ and AV − VΛ are divided by ‖A‖₂, and a leaf's by its own 1-norm. That of "
        "the back-transformation is its distance from a product with the explicit Q. The tree "
        "includes its leaves. LAPACK runs sytrd, steqr, stedc and ormtr on the same matrix, up to "
        f"n = {LAPACK_UP_TO}. p is the exponent of the best fit error = c nᵖ.",
        table(["dtype", "measure", "stage", "p", "LAPACK's p", "largest n", "error there"], fits),
        appendix="## Every order\n\n"
        + table(Row._fields, [row for group in series.values() for row in group]),
    )
    return rows


if __name__ == "__main__":
    run(Study.from_command_line("growth", __doc__))
