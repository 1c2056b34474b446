"""What does deflating relative to each pole buy, and what does it cost?

Each solver gets the same dense matrix in float64, and all but QL and Jacobi compute vectors. An
error is the largest relative one among a matrix's eigenvalues, against those of `graded`.
"LAPACK's rule" is our solver with laed2 in place of `deflate`, and "unsorted" is ours without
`sort_rows`. Jacobi is gejsv, on the Cholesky factor where there is one. A share is of the
eigenvalues of all merges; that of `evd` is in its own tree.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from math import inf
from pathlib import Path
from typing import NamedTuple

import numpy as np

import stedc
from experiments.studies import collection, graded
from experiments.studies.relative_deflation_figure import STYLES, draw
from experiments.studies.study import Report, Study, grouped, main, table
from stedc.arrays import move, namespace
from stedc.constants import PADDING, QL_UP_TO
from stedc.records import Array, Sorted
from stedc.reference import read_stcollection, with_lapack
from stedc.reference.checks.judges.errors import dense_tridiagonal, worst
from stedc.reference.contract import exact
from stedc.reference.extended import Pair, difference, rounded
from stedc.reference.lapack import deflation, dense
from stedc.reference.lapack.drivers import DRIVERS
from stedc.stages import Stages

ORDER, DECADES = 128, 24  # where the other of the two varies
ORDERS = (32, 64, 128, 256, 512, 1024)
GRADINGS = {
    "falling": (0, 4, 8, 12, 16, 24, 32, 40, 48, 56, 64),
    "shuffled": (0, 4, 8, 12, 16, 24, 32, 40),
    "step": (0, 4, 8, 12, 16, 24, 32, 40),
    "rotated": (1, 3, 6, 9, 12, 15),
}
SEEDS = 5
COLLECTION_UP_TO = 1100  # Jacobi's method and the true values take too long beyond


class Row(NamedTuple):
    family: str  # one of `graded.FAMILIES`, or "STCollection"
    matrix: str  # its seed, or its name
    n: int
    decades: float  # of the grading, or in STCollection of the eigenvalues that count
    solver: str
    error: float
    share_deflated: float | None


def _unsorted(a: Array) -> Sorted:
    xp = namespace(a)
    return Sorted(a, xp.tile(xp.arange(a.shape[1], dtype=np.int32), (len(a), 1)))


def by_stages(a: Array, stages: Stages) -> tuple[Array, float]:
    """The eigenvalues, and the share deflated. The padding counts for nothing."""
    merged, survivors = [], []

    def count(name: str, inputs: tuple, output: object) -> None:
        if name == "deflate":
            rows = (move(inputs[0].poles, "cpu") < PADDING - 0.5).sum(axis=1)
            merged.append(rows[rows > inputs[0].poles.shape[1] // 2].sum())
            survivors.append(int(output.equation.count.sum()))

    w = stedc.syevd(a, stages=stedc.watch(stages, count)).w
    return w, float(1 - sum(survivors) / sum(merged))


def share_of_evd(a: Array) -> float | None:
    d, e, _ = dense.tridiagonalize(a[None], vectors=False)
    merges = deflation.own_merges(d[0], e[0])
    return deflation.share_deflated(merges) if merges else None


def by_jacobi(a: Array) -> Array:
    w = exact.definite_spectrum(a)
    return w if w is not None else np.sort((exact.graded_pairs(a) or [a[0] * np.nan])[0])


def compare(
    study: Study, case: tuple, a: Array, true: Pair, index: Array | slice = slice(None)
) -> list[Row]:
    """`true` stands for the eigenvalues at `index`."""
    stock = stedc.stock_stages(study.device)
    sets = {"ours": stock, "LAPACK's rule": with_lapack(stock, "deflate")}
    if case[0] == "shuffled":
        sets["ours, unsorted"] = replace(stock, sort_rows=_unsorted)
    found = {name: by_stages(a, stages) for name, stages in sets.items()}
    for name, solve in (DRIVERS | {"Jacobi": by_jacobi}).items():
        try:
            found[name] = solve(a), share_of_evd(a) if name == "evd" else None
        except np.linalg.LinAlgError:
            found[name] = np.full(len(a), inf), None
    return [
        Row(*case, name, worst(difference(w[index], true) / rounded(true)), share)
        for name, (w, share) in found.items()
    ]


def measure_graded(study: Study, family: str, n: int, decades: float, seed: int) -> list[Row]:
    a = graded.FAMILIES[family](n, decades, seed)
    return compare(study, (family, str(seed), n, float(decades)), a, graded.true_values(family, a))


def measure_file(study: Study, file: Path) -> list[Row]:
    d, e = read_stcollection(file)
    if not QL_UP_TO < len(d) <= COLLECTION_UP_TO:
        return []
    exponent = np.frexp(abs(np.concatenate([d, e])).max())[1]
    d, e = np.ldexp(d, -exponent), np.ldexp(e, -exponent)
    true, index = graded.of_tridiagonal(d, e)
    case = "STCollection", file.stem, len(d), float(np.ptp(np.log10(abs(rounded(true)))))
    return compare(study, case, dense_tridiagonal(d[None], e[None])[0], true, index)


def measure(study: Study, cases: Sequence[tuple] = (), files: Sequence[Path] = ()) -> list[Row]:
    """A case is (family, n, decades, seed)."""
    files = files or collection.files()
    if not cases:
        shapes = [(x, ORDER, decades) for x, gradings in GRADINGS.items() for decades in gradings]
        shapes += [("falling", n, DECADES) for n in ORDERS if n != ORDER]
        cases = [(*shape, study.seed + k) for shape in shapes for k in range(SEEDS)]
    rows = [row for case in study.each(cases) for row in measure_graded(study, *case)]
    return rows + [row for file in study.each(files) for row in measure_file(study, file)]


def report(rows: list[Row]) -> Report:
    cells = []
    for (family, n, decades), same in grouped(rows, "family", "n", "decades").items():
        if family != "STCollection" and decades in (12, DECADES):
            cells.append((f"{family}, n = {n}, {decades:g} decades", *_by_solver(same, np.median)))
    of_collection = [row for row in rows if row.family == "STCollection"]
    for name, statistic in ("median", np.median), ("worst error, largest share", np.max):
        cells.append((f"STCollection: {name}", *_by_solver(of_collection, statistic)))
    seeds = len({row.matrix for row in rows if row.family == "falling"})
    title = (
        "Deflating relative to each pole, beside LAPACK's deflation relative to the norm\n"
        f"Covariance matrices in float64: the median and the range of {seeds} seeds"
    )
    summary = table(["error (share deflated)", *STYLES], cells)
    return Report(title, draw(rows, ORDER, DECADES), summary)


def _by_solver(rows: list[Row], statistic: Callable) -> Iterator[str]:
    by_solver = grouped(rows, "solver")
    for solver in STYLES:
        same = by_solver.get((solver,), [])
        shares = [row.share_deflated for row in same if row.share_deflated is not None]
        error = f"{statistic([row.error for row in same]):.0e}" if same else ""
        yield f"{error} ({statistic(shares):.0%})" if shares else error


if __name__ == "__main__":
    main("relative_deflation", Row, measure, report)
