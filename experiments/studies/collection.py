"""How do we compare with LAPACK's four tridiagonal eigensolvers, on all of STCollection?

Each finds all eigenpairs in float64, through SciPy, after an exact scaling to entries below 1,
which stebz needs. A failure is an error that the solver reports, or a ratio above the limit. On the
CPU, times are processor time. A run on a GPU takes only stedc along, and times the wall clock.
"""

import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from statistics import median
from time import perf_counter, process_time
from typing import NamedTuple

import numpy as np
import scipy.linalg

import stedc
from experiments.studies.study import Report, Study, drawable, grouped, main, panels, table
from stedc.arrays import move
from stedc.reference import ratios, read_stcollection

FOLDER = Path(os.environ.get("STEDC_DATA") or "../shared/data") / "tridiagonal"
DRIVERS = {"stedc": "stevd", "stemr": "stemr", "steqr": "stev", "stebz + stein": "stebz"}
MEASURES = ("residual", "orthogonality")
REPEATED_BELOW = 0.05  # seconds


class Row(NamedTuple):
    matrix: str
    n: int
    solver: str
    residual: float | None  # in n eps; None where the solver reported an error
    orthogonality: float | None
    ms: float

    @property
    def gave_up(self) -> bool:
        return self.residual is None


def solve_timed(solve: Callable, clock: Callable[[], float]) -> tuple[tuple | None, float]:
    """The pairs, or None for an error, and the time in ms: the best of three where it is short."""
    times: list[float] = []
    while len(times) < 3 and sum(times) < REPEATED_BELOW:
        start = clock()
        try:
            pairs = solve()
        except np.linalg.LinAlgError:
            pairs = None
        times.append(clock() - start)
    return pairs, 1e3 * min(times)


def measure_file(study: Study, file: Path) -> list[Row]:
    d, e = read_stcollection(file)
    exponent = np.frexp(abs(np.concatenate([d, e])).max())[1]
    host = np.ldexp(d, -exponent), np.ldexp(e, -exponent)
    d, e = (move(x, study.device) for x in host)
    on_gpu = study.device == "cuda"
    solvers = {"ours": partial(stedc.eigh_tridiagonal, d, e)} | {
        name: partial(scipy.linalg.eigh_tridiagonal, *host, lapack_driver=driver)
        for name, driver in DRIVERS.items()
        if name == "stedc" or not on_gpu
    }
    if on_gpu:
        solve_timed(solvers["ours"], perf_counter)  # which compiles, and traces the launches
    rows = []
    for name, solve in solvers.items():
        pairs, ms = solve_timed(solve, perf_counter if on_gpu else process_time)
        residual = orthogonality = None
        if pairs is not None:
            w, v = (move(x, study.device) for x in pairs)
            residual = float(ratios.tridiagonal_residual(d, e, w, v))
            orthogonality = float(ratios.orthogonality(v))
        rows.append(Row(file.stem, len(d), name, residual, orthogonality, ms))
    return rows


def files() -> list[Path]:
    if not (found := sorted(FOLDER.glob("*.dat"))):
        raise SystemExit(f"{FOLDER} holds no matrices: set STEDC_DATA to the folder above it")
    return found


def measure(study: Study, chosen: Sequence[Path] = ()) -> list[Row]:
    return [row for file in study.each(chosen or files()) for row in measure_file(study, file)]


def report(rows: list[Row]) -> Report:
    figure, grid = panels(1, 3, height=4.6)
    cells, failures = [], []
    drawn, note = drawable(x for row in rows if not row.gave_up for x in row[3:5])
    for ((solver,), group), marker in zip(grouped(rows, "solver").items(), "ox+s^", strict=False):
        solved = [row for row in group if not row.gave_up]
        style = {"marker": marker, "ls": "", "ms": 4, "fillstyle": "none", "label": solver}
        n, errors = [row.n for row in solved], np.array([row[3:5] for row in solved])
        for axes, values in zip(grid[0], errors.T, strict=False):
            axes.loglog(n, np.clip(values, *drawn), **style)
        grid[0, 2].loglog(n, [row.ms for row in solved], **style)
        inaccurate = [row for row in solved if max(row[3:5]) > ratios.LIMIT]
        spreads = (f"{median(x):.2g} / {max(x):.3g}" for x in errors.T)
        seconds = sum(row.ms for row in group) / 1e3
        cells.append((solver, len(group) - len(solved), len(inaccurate), *spreads, seconds))
        failures += [row[:5] for row in inaccurate]
    for axes, name in zip(grid[0], MEASURES, strict=False):
        axes.axhline(ratios.LIMIT, color="black", linestyle=":", label="limit")
        axes.set(xlabel="n", ylabel=f"{name} / (n eps){note}", ylim=(drawn[0] / 2, drawn[1] * 2))
    grid[0, 2].set(xlabel="n", ylabel="time, ms")
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside right center")
    counts = ", ".join(f"{solver} {errors} + {wrong}" for solver, errors, wrong, *_ in cells)
    title = f"Reported errors + inaccurate results on {len(rows) // len(cells)} matrices:\n{counts}"
    header = ["solver", "errors", "inaccurate", *(f"{x}: median / worst" for x in MEASURES), "s"]
    return Report(title, figure, f"{table(header, cells)}\n\n{table(Row._fields[:5], failures)}")


if __name__ == "__main__":
    main("collection", Row, measure, report)
