"""Does any matrix of the gallery break us, cuSOLVER, or LAPACK's evd, evr or QL (ev)?

Errors are the contract's ratios, in n eps. Eigenvalues are compared with the true ones at the
orders where LAPACK is run. A result that is accurate, but does not ascend, is counted apart.
"""

from collections.abc import Callable, Sequence
from functools import partial
from math import inf
from typing import NamedTuple

import numpy as np
import scipy.linalg

import stedc
from experiments.studies.study import Report, Study, drawable, grouped, main, panels, table
from stedc.arrays import move, namespace
from stedc.records import Array
from stedc.reference import NAMES, matrix, ratios
from stedc.reference.checks.judges.truth import true_spectrum
from stedc.reference.extended import Extended, extend

DTYPES = ("float32", "float64", "complex64", "complex128")
ORDERS = {"cpu": (5, 30, 100), "cuda": (30, 200, 1000)}
LAPACK_UP_TO = 200  # beyond this order, the host would take most of a GPU run's time
DRIVERS = {"evd": "evd", "evr": "evr", "QL": "ev"}
STYLES = {"ours": ("C0", "o"), "evd": ("C1", "x"), "evr": ("C4", "1"), "QL": ("C2", "+")}
STYLES |= {"cuSOLVER": ("C3", "2")}
MEASURES = ("residual", "orthogonality", "eigenvalues")


class Verdict(NamedTuple):
    residual: float
    orthogonality: float
    eigenvalues: float
    ascends: bool
    error: str = ""


class Row(NamedTuple):
    """The worst over all orders and dtypes."""

    family: str
    solver: str
    cases: int
    residual: float
    orthogonality: float
    eigenvalues: float
    inaccurate: int
    only_unordered: int
    failed_cases: str


def solvers(device: str, with_lapack: bool) -> dict[str, Callable[[Array], tuple[Array, Array]]]:
    others = {name: partial(_lapack, driver) for name, driver in DRIVERS.items() if with_lapack}
    return {"ours": _ours} | others | ({"cuSOLVER": _cusolver} if device == "cuda" else {})


def _ours(a: Array) -> tuple[Array, Array]:
    return stedc.syevd(a).check()[:2]


def _lapack(driver: str, a: Array) -> tuple[Array, Array]:
    w, v = scipy.linalg.eigh(move(a, "cpu"), driver=driver)
    return namespace(a).asarray(w), namespace(a).asarray(v)


def _cusolver(a: Array) -> tuple[Array, Array]:
    return namespace(a).linalg.eigh(a)


def judge(solve: Callable, a: Array, expected: Extended | None) -> Verdict:
    try:
        w, v = solve(a)
    except Exception as error:  # whatever a solver raises is a finding
        return Verdict(inf, inf, inf, False, " ".join(f"{type(error).__name__}: {error}".split()))
    residual, orthogonality = float(ratios.residual(a, w, v)), float(ratios.orthogonality(v))
    w = move(w, "cpu")
    eigenvalues = 0.0 if expected is None else float(ratios.eigenvalue_error(np.sort(w), expected))
    return Verdict(residual, orthogonality, eigenvalues, bool((w[1:] >= w[:-1]).all()))


def measure_family(study: Study, family: str, orders: Sequence[int]) -> list[Row]:
    found: dict[str, dict[str, Verdict]] = {}
    for n, dtype in ((n, dtype) for n in orders for dtype in DTYPES):
        a = matrix(family, n, dtype=dtype, seed=study.seed, device=study.device)
        expected = true_spectrum(extend(move(a, "cpu")[None]))[0] if n <= LAPACK_UP_TO else None
        for name, solve in solvers(study.device, n <= LAPACK_UP_TO).items():
            found.setdefault(name, {})[f"{n} {dtype}"] = judge(solve, a, expected)
    rows = []
    for name, cases in found.items():
        failed = [f"{case} {x.error}".strip() for case, x in cases.items() if not _is_accurate(x)]
        unordered = sum(_is_accurate(x) and not x.ascends for x in cases.values())
        worst = np.max([x[:3] for x in cases.values()], axis=0).tolist()
        rows.append(
            Row(family, name, len(cases), *worst, len(failed), unordered, "; ".join(failed))
        )
    return rows


def _is_accurate(verdict: Verdict) -> bool:
    return max(verdict[:3]) <= ratios.LIMIT


def measure(study: Study, orders: Sequence[int] = (), families: Sequence[str] = NAMES) -> list[Row]:
    orders = orders or ORDERS[study.device]
    return [row for name in study.each(families) for row in measure_family(study, name, orders)]


def report(rows: list[Row]) -> Report:
    figure, (grid,) = panels(1, 3, height=9.5, sharex=True, sharey=True)
    counts, (drawn, note) = [], drawable(x for row in rows for x in row[3:6])
    for (solver,), group in grouped(rows, "solver").items():
        (color, marker), names = STYLES[solver], [row.family for row in group]
        for axes, measure in zip(grid, MEASURES, strict=True):
            worst = np.clip([getattr(row, measure) for row in group], *drawn)
            axes.scatter(worst, names, c=color, marker=marker, label=solver)
        totals = np.sum([(row.cases, row.inaccurate, row.only_unordered) for row in group], axis=0)
        counts.append((solver, *totals.tolist()))
    for axes, measure in zip(grid, MEASURES, strict=True):
        axes.axvline(ratios.LIMIT, color="black", linestyle=":", label="limit")
        axes.set(xscale="log", title=measure, xlabel=f"worst ratio, in n eps{note}")
    grid[0].tick_params(axis="y", labelsize="small")
    grid[0].margins(y=0.015)
    grid[0].invert_yaxis()
    figure.legend(*grid[0].get_legend_handles_labels(), loc="outside right center")
    title = (
        "Inaccurate results: "
        + ", ".join(f"{solver} {failed} of {cases}" for solver, cases, failed, _ in counts)
        + "\nAccurate, but not exactly ascending: "
        + ", ".join(f"{solver} {unordered}" for solver, *_, unordered in counts)
    )
    failures = [(row.solver, row.family, row.failed_cases) for row in rows if row.inaccurate]
    tables = (
        table(["solver", "matrices", "inaccurate", "only out of order"], counts),
        table(["solver", "family", "inaccurate cases"], failures),
    )
    return Report(title, figure, "\n\n".join(tables))


if __name__ == "__main__":
    main("stress", Row, measure, report)
