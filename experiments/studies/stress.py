"""Does any matrix of the gallery break us, LAPACK or cuSOLVER?"""

import sys
from collections.abc import Callable, Sequence
from math import inf
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

import stedc
from experiments.studies.study import LAPACK_UP_TO, Study, grouped, panels, table
from stedc.arrays import move, namespace
from stedc.records import Array
from stedc.reference import NAMES, matrix, ratios
from stedc.reference.lapack import dense

DTYPES = ("float32", "float64", "complex64", "complex128")
MEASURES = ("residual", "orthogonality", "eigenvalues")
STYLES = {"stedc": ("C0", "o"), "LAPACK": ("C1", "x"), "cuSOLVER": ("C2", "+")}
DRAWN = (1e-3, 1e3)  # ratios outside this range are drawn at its edge


class Case(NamedTuple):
    family: str
    n: int
    dtype: str
    lapack: bool = True


class Row(NamedTuple):
    family: str
    n: int
    dtype: str
    solver: str
    residual: float
    orthogonality: float
    eigenvalues: float | None  # beside LAPACK's in double precision, where that is run
    failure: str

    @property
    def worst(self) -> float:
        return max(self.residual, self.orthogonality, self.eigenvalues or 0)


def default_cases(device: str) -> list[Case]:
    """EIG7 at each power of two, then the whole gallery. Sizes map to whether LAPACK runs."""
    ladder = [128, 256, 512] if device == "cpu" else [128 << k for k in range(7)]
    sizes = (
        {5: True, 30: True, 100: True} if device == "cpu" else {30: True, 200: True, 1000: False}
    )
    return [Case("eig7", n, dtype, n <= LAPACK_UP_TO) for n in ladder for dtype in DTYPES[:2]] + [
        Case(family, n, dtype, with_lapack)
        for n, with_lapack in sizes.items()
        for dtype in DTYPES
        for family in NAMES
    ]


def _stedc(a: Array) -> tuple[Array, Array]:
    return stedc.syevd(a).check()[:2]


def _lapack(a: Array) -> tuple[Array, Array]:
    w, v, _ = dense.solve_dense(move(a, "cpu")[None])
    return namespace(a).asarray(w[0]), namespace(a).asarray(v[0])


def _cusolver(a: Array) -> tuple[Array, Array]:
    return namespace(a).linalg.eigh(a)


def judge(solve: Callable, a: Array, expected: Array) -> tuple[float, float, float | None, str]:
    """The three ratios of a solver, and how it failed, if it did."""
    try:
        w, v = solve(a)
    except Exception as error:  # whatever a solver raises is a finding
        return inf, inf, None, " ".join(f"{type(error).__name__}: {error}".split())
    residual, orthogonality = float(ratios.residual(a, w, v)), float(ratios.orthogonality(v))
    eigenvalues = None if expected is None else float(ratios.eigenvalue_error(w, expected))
    worst, w = max(residual, orthogonality, eigenvalues or 0), move(w, "cpu")
    failures = {
        "NaN or infinity": worst == inf,
        f"a ratio above {ratios.LIMIT}": worst > ratios.LIMIT,
        "eigenvalues out of order": (w[1:] < w[:-1]).any(),
    }
    return residual, orthogonality, eigenvalues, next((k for k, hit in failures.items() if hit), "")


def measure(study: Study, case: Case) -> list[Row]:
    a = matrix(case.family, case.n, dtype=case.dtype, seed=study.seed, device=study.device)
    solvers, expected = {"stedc": _stedc}, None
    if case.lapack:
        solvers["LAPACK"] = _lapack
        try:
            expected = np.linalg.eigvalsh(ratios.widen(move(a, "cpu")))
        except np.linalg.LinAlgError as error:
            print(f"{case}: no reference eigenvalues: {error}", file=sys.stderr)
    if study.device == "cuda":
        solvers["cuSOLVER"] = _cusolver
    return [Row(*case[:3], name, *judge(solve, a, expected)) for name, solve in solvers.items()]


def run(study: Study, cases: Sequence[Case] = ()) -> list[Row]:
    cases = cases or default_cases(study.device)
    rows = [row for case in study.each(cases) for row in measure(study, case)]
    counts = ", ".join(
        f"{solver} {sum(bool(row.failure) for row in group)} of {len(group)}"
        for (solver,), group in grouped(rows, "solver").items()
    )
    figure, grid = panels(1, 2, height=9, width_ratios=[3, 2])
    _draw_families(grid[0, 0], rows)
    _draw_eig7(grid[0, 1], [row for row in rows if row.family == "eig7"])
    summary = [
        (*key, len({row.family for row in group}), *_worst(group), max(group, key=_badness).family)
        for key, group in sorted(grouped(rows, "n", "dtype", "solver").items())
    ]
    failures = [row for row in rows if row.failure]
    study.save(
        f"Matrices outside the accuracy contract: {counts}",
        figure,
        "The worst ratios over the families, in units of n eps. Eigenvalues are compared with "
        "LAPACK's in double precision. Where a size has no row for LAPACK, it was not run.",
        table(["n", "dtype", "solver", "families", *MEASURES, "worst family"], summary),
        "## Failures",
        table(Row._fields, failures) if failures else "None.",
        appendix=f"## Every case\n\n{table(Row._fields, rows)}",
    )
    return rows


def _badness(row: Row) -> float:
    return row.worst


def _worst(rows: list[Row]) -> list[float | None]:
    columns = ([getattr(row, name) for row in rows] for name in MEASURES)
    return [max((x for x in column if x is not None), default=None) for column in columns]


def _draw_families(axes: Axes, rows: list[Row]) -> None:
    for (solver,), group in grouped(rows, "solver").items():
        families, (color, marker) = grouped(group, "family"), STYLES[solver]
        worst = np.clip([max(map(_badness, same)) for same in families.values()], *DRAWN)
        axes.scatter(worst, [name for (name,) in families], c=color, marker=marker, label=solver)
    axes.axvline(ratios.LIMIT, color="black", linestyle=":", label="limit")
    axes.set(xscale="log", ylabel="family", title="Every family, over all sizes and dtypes")
    axes.set_xlabel(f"worst error ratio / (n eps), clipped to {DRAWN[0]:g} … {DRAWN[1]:g}")
    axes.tick_params(axis="y", labelsize="small")
    axes.margins(y=0.015)
    axes.invert_yaxis()
    axes.legend()


def _draw_eig7(axes: Axes, rows: list[Row]) -> None:
    for (solver, dtype), group in grouped(rows, "solver", "dtype").items():
        if dtype in DTYPES[:2]:
            n, worst = zip(*sorted((row.n, row.worst) for row in group), strict=True)
            (color, marker), line = STYLES[solver], "-" if dtype == "float64" else "--"
            label = f"{solver}, {dtype}"
            axes.plot(n, np.clip(worst, *DRAWN), line, color=color, marker=marker, label=label)
    axes.axhline(ratios.LIMIT, color="black", linestyle=":", label="limit")
    axes.set(xscale="log", yscale="log", xlabel="n", ylabel="worst error ratio / (n eps)")
    axes.set_title("EIG7")
    axes.legend()


if __name__ == "__main__":
    run(Study.from_command_line("stress", __doc__, seconds=60))
