"""Is any of many random calls wrong? A seed is a case: `--first SEED --calls 1` runs it again.

Each case is solved twice, in memory filled with different bytes, and must give the same bits. The
triangle that is not read holds NaN, and some batches have a member that must fail.
"""

import argparse
import json
import os
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any, NamedTuple
from unittest import mock

import numpy as np

import stedc
from experiments.results import result_path
from stedc.arrays import move, namespace
from stedc.kernels import runtime
from stedc.kernels.stages import cuda_stages
from stedc.kernels.tuning import forcing
from stedc.kernels.tuning.h100 import H100
from stedc.records import Array
from stedc.reference import NAMES, matrix, ratios
from stedc.status import NOT_FINITE, OVERFLOW, Solution

MOST_ENTRIES, MOST_MATRICES = 400_000, 20_000
ON_HOST_UP_TO = 256  # processes take turns on the GPU, so small cases are built and judged here
MEASURES = ("residual", "orthogonality", "eigenvalue error")


class Route(NamedTuple):
    weight: float
    smallest: int
    largest: int | None  # None reaches just beyond where two stages begin
    change: forcing.Change = lambda tuning: tuning


ROUTES = {
    "stock, n ≤ 32": Route(30, 1, 32),
    "stock, n ≤ 256": Route(20, 33, 256),
    "stock, n ≤ 1100": Route(3, 257, 1100),
    "stock, larger": Route(0.2, 1101, None),
    "warp": Route(8, 9, 32, forcing.in_warps),
    "staged merges": Route(8, 2, 200, forcing.staged_merges),
    "blocked reflectors": Route(6, 2, 200, forcing.blocked_reflectors),
    "no clusters": Route(6, 100, 400, forcing.without_clusters),
    "panels": Route(8, 65, 300, forcing.panels),
    "two stages": Route(10, 65, 400, forcing.two_stages),
}


class Case(NamedTuple):
    seed: int
    route: str
    family: str
    batch: int
    n: int
    dtype: str
    lower: bool
    vectors: bool
    subset: tuple[int, int] | None
    failure: int  # the `info` of the one member that is spoilt, or 0


class Outcome(NamedTuple):
    case: Case
    worst: dict[str, float]
    faults: list[str]


def draw(seed: int) -> Case:
    rng = np.random.default_rng(seed)

    def between(low: int, high: int) -> int:
        return int(np.exp(rng.uniform(np.log(low), np.log(high + 1))))

    weights = np.array([route.weight for route in ROUTES.values()])
    name = str(rng.choice(list(ROUTES), p=weights / weights.sum()))
    dtype = np.dtype(rng.choice(list("fdFD")))
    largest = ROUTES[name].largest or H100.one_stage_up_to[dtype.itemsize] * 9 // 8
    n = between(ROUTES[name].smallest, largest)
    most = min(MOST_MATRICES, max(MOST_ENTRIES // n**2, 4 if n <= 1100 else 1))
    batch = between(1, most) if rng.random() < 0.6 else int(rng.integers(most)) + 1
    lower, vectors, partial, spoilt = (rng.random(4) < [0.5, 0.85, 0.15, 0.2]).tolist()
    subset = tuple(sorted(rng.integers(n, size=2).tolist())) if partial else None
    failure = OVERFLOW if n > 1 and not partial and rng.random() < 0.5 else NOT_FINITE
    family = str(rng.choice(NAMES))
    return Case(seed, name, family, batch, n, dtype.name, lower, vectors, subset, failure * spoilt)


def run(case: Case) -> Outcome:
    where = "cpu" if case.n <= ON_HOST_UP_TO else "cuda"
    a = matrix(
        case.family, case.n, batch=case.batch, dtype=case.dtype, seed=case.seed, device=where
    )
    given, expected_info = _as_given(case, move(a, "cpu"))
    on_device = move(given, "cuda")
    first, second = (_solve_in_memory_of(byte, on_device, case) for byte in (0xFF, 0x3C))
    w, v, info = first
    failed = expected_info != 0
    checks = {
        "wrong info": (info == expected_info).all(),
        "bits differ": all(
            x is None or x.tobytes() == y.tobytes() for x, y in zip(first, second, strict=True)
        ),
        "input changed": move(on_device, "cpu").tobytes() == given.tobytes(),
        "failed but not NaN": all(x is None or np.isnan(x[failed]).all() for x in (w, v)),
        "not ascending": (w[~failed, :-1] <= w[~failed, 1:]).all(),
    }
    worst = {name: float(x[~failed].max(initial=0)) for name, x in _ratios(case, a, w, v).items()}
    checks |= {name: x <= ratios.LIMIT for name, x in worst.items()}
    return Outcome(case, worst, [name for name, passed in checks.items() if not passed])


def _as_given(case: Case, a: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    rng, read = np.random.default_rng(case.seed), np.tri(case.n, dtype=bool)
    given, info = a.copy(), np.zeros(case.batch, np.int32)
    info[member := rng.integers(case.batch)] = case.failure
    if case.failure == OVERFLOW:
        given[member] = np.finfo(a.dtype).max
    elif case.failure:
        i, j = sorted(rng.integers(case.n, size=2), reverse=case.lower)
        given[member, i, j] = rng.choice([np.nan, np.inf, -np.inf])
    np.copyto(given, np.nan, where=~(read if case.lower else read.T))
    return given, info


def _solve_in_memory_of(byte: int, a: Array, case: Case) -> Solution:
    empty = runtime.empty

    def poisoned(shape: Any, dtype: Any) -> Array:
        x = empty(shape, dtype)
        x.reshape(-1).view(np.uint8).fill(byte)
        return x

    options = {"lower": case.lower, "vectors": case.vectors, "subset_by_index": case.subset}
    with mock.patch.object(runtime, "empty", poisoned):
        return Solution(
            *(
                move(x, "cpu")
                for x in stedc.syevd(
                    a, stages=cuda_stages(ROUTES[case.route].change(H100)), **options
                )
            )
        )


def _ratios(case: Case, a: Array, w: np.ndarray, v: np.ndarray | None) -> dict[str, np.ndarray]:
    """Those of the contract, in units of the whole matrix also for a subset."""
    xp, (low, high) = namespace(a), case.subset or (0, case.n - 1)
    expected = np.linalg.eigvalsh(ratios.widen(move(a, "cpu")))
    whole = expected.astype(w.dtype)
    whole[:, low : high + 1] = w
    found = {"eigenvalue error": ratios.eigenvalue_error(whole, expected)}
    if v is not None:
        v = xp.asarray(v)
        found["residual"] = ratios.residual(a, xp.asarray(w), v) * w.shape[1] / case.n
        found["orthogonality"] = ratios.orthogonality(v)
    return {name: move(x, "cpu") for name, x in found.items()}


def summary(outcomes: list[Outcome]) -> str:
    by_route = defaultdict(list)
    for outcome in outcomes:
        by_route[outcome.case.route].append(outcome)
    lines = [
        f"| route | calls | matrices | {' | '.join(MEASURES)} | faults |",
        "|---" + "|--:" * 6 + "|",
    ]
    for name, rows in ({name: by_route[name] for name in ROUTES} | {"all": outcomes}).items():
        worst = (max((x.worst.get(measure, 0) for x in rows), default=0) for measure in MEASURES)
        counts = f"{len(rows):,}", f"{sum(x.case.batch for x in rows):,}"
        cells = name, *counts, *(f"{x:.2f}" for x in worst), str(sum(bool(x.faults) for x in rows))
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=20_000)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--processes", type=int, default=min(16, os.cpu_count() or 1))
    options = parser.parse_args()
    runtime.require_device()
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    cases = map(draw, range(options.first, options.first + options.calls))
    began, outcomes = time.monotonic(), []
    with ProcessPoolExecutor(options.processes, get_context("spawn")) as processes:
        for outcome in processes.map(run, sorted(cases, key=lambda case: case.n <= 1100)):
            outcomes.append(outcome)
            if outcome.faults:
                print(outcome, flush=True)
            if len(outcomes) % 2000 == 0:
                print(f"{len(outcomes)} calls in {time.monotonic() - began:.0f} s", flush=True)
    print(
        f"{runtime.device().name}, {time.monotonic() - began:.0f} s", summary(outcomes), sep="\n\n"
    )
    result_path("soak.json").write_text(json.dumps(outcomes), encoding="utf-8")
    raise SystemExit(any(outcome.faults for outcome in outcomes))
