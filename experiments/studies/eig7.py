"""How well are EIG7's planted eigenvalues eps, 2 eps, …, (n - 1) eps found?

The contract's ratios allow errors of n eps, so they cannot tell. The control shows that: it sets
the small eigenvalues to zero, and gives them a random basis. Each row is the worst of three
matrices. LAPACK's drivers are evd, evr and ev, which runs QL.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from experiments.studies.stress import STYLES, solvers
from experiments.studies.study import Report, Study, grouped, main, panels, table
from stedc.arrays import move, namespace
from stedc.records import Array
from stedc.reference import matrix, ratios, spectrum

DTYPES = ("float32", "float64")
ORDERS = {"cpu": (50, 100, 200, 400, 1024), "cuda": (50, 100, 200, 400, 1024, 2048, 4096)}
HOST_UP_TO = 1024  # for LAPACK and the control
MATRICES = 3


class Row(NamedTuple):
    dtype: str
    n: int
    solver: str
    planted_error: float  # the largest among the small eigenvalues, in eps
    worst_ratio: float  # of the contract's three, in n eps


def control(a: Array, seed: int) -> tuple[Array, Array]:
    """The largest pair by the power method, which needs two steps here, and nothing else."""
    wide = ratios.widen(move(a, "cpu"))
    columns = np.random.default_rng(seed).standard_normal(a.shape)
    columns[:, 0] = wide @ (wide @ (wide @ columns[:, 0]))
    w, v = np.arange(len(a)) == len(a) - 1, np.linalg.qr(columns)[0][:, ::-1]
    return tuple(namespace(a).asarray(x.astype(a.dtype, order="C")) for x in (w, v))


def errors(a: Array, w: Array, v: Array, exact: Array) -> tuple[float, float]:
    found = np.sort(move(w, "cpu"))
    three = ratios.residual(a, w, v), ratios.orthogonality(v), ratios.eigenvalue_error(found, exact)
    return float(abs(found - exact)[:-1].max() / np.finfo(a.dtype).eps), max(map(float, three))


def measure(study: Study, orders: Sequence[int] = ()) -> list[Row]:
    rows = []
    for n, dtype in study.each([(n, x) for n in orders or ORDERS[study.device] for x in DTYPES]):
        options = {"batch": MATRICES, "dtype": dtype, "seed": study.seed, "device": study.device}
        batch, exact = matrix("eig7", n, **options), spectrum("eig7", n, dtype=dtype)
        each = solvers(study.device, n <= HOST_UP_TO)
        if n <= HOST_UP_TO:
            each["control"] = partial(control, seed=study.seed)
        for name, solve in each.items():
            worst = np.max([errors(a, *solve(a), exact) for a in batch], axis=0)
            rows.append(Row(dtype, n, name, *worst.tolist()))
    return rows


def report(rows: list[Row]) -> Report:
    figure, grid = panels(1, 2, height=4.4, sharex=True)
    for (solver, dtype), group in grouped(rows, "solver", "dtype").items():
        color, marker = STYLES.get(solver, ("gray", "."))
        style = {"color": color, "marker": marker, "ls": "-" if dtype == "float64" else "--"}
        n = [row.n for row in group]
        grid[0, 0].loglog(n, [row.planted_error for row in group], **style)
        grid[0, 1].loglog(
            n, [row.worst_ratio for row in group], label=f"{solver}, {dtype}", **style
        )
    grid[0, 0].set(xlabel="n", ylabel="error / eps", title="The planted small eigenvalues")
    grid[0, 1].set(xlabel="n", ylabel="worst ratio / (n eps)", title="The contract's ratios")
    grid[0, 1].axhline(ratios.LIMIT, color="black", linestyle=":", label="limit")
    figure.legend(loc="outside right center")
    by_solver = {name: group for (name,), group in grouped(rows, "solver").items()}
    shared = max(row.n for row in by_solver["control"])
    worst = {
        x: max(row.planted_error for row in by_solver[x] if row.n <= shared) for x in by_solver
    }
    title = f"EIG7's small eigenvalues up to n = {shared}, worst error in eps: " + ", ".join(
        f"{name} {error:.1f}" for name, error in worst.items()
    )
    cells = [
        (*case, *({row.solver: row.planted_error for row in same}.get(x) for x in by_solver))
        for case, same in sorted(grouped(rows, "dtype", "n").items())
    ]
    return Report(title, figure, table(["dtype", "n", *by_solver], cells))


if __name__ == "__main__":
    main("eig7", Row, measure, report)
