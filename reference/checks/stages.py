"""Which stage lost the digits: every stage's error, beside LAPACK's on the same input."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from stedc.records import Array, Banded
from stedc.reference.checks.derived import BANDWIDTH
from stedc.reference.checks.intermediates import explicit, run_stage
from stedc.reference.checks.judged import Judged
from stedc.reference.checks.judges import bands
from stedc.reference.checks.judges.truth import Truth, choose_truth
from stedc.reference.checks.subjects import Subject, subject_of
from stedc.reference.checks.timing import time_call, time_stages
from stedc.reference.lapack import bands as lapack_bands
from stedc.scaling.scale import scale
from stedc.stages import Stages
from stedc.stock import choose_stages
from stedc.tridiag.two_stage.band import reduce_to_band


class StageCheck(NamedTuple):
    """One measure of one stage: an error, or a share of deflated eigenvalues.

    An error is the worst of the batch, and at most 10 if sound. The fields from `seconds` on
    describe the stage at that level, and are the same in all its rows.
    """

    stage: str
    level: int | None  # 0 at the leaves, k at the k-th level of merges, None elsewhere
    measure: str
    ours: float
    lapack: float | None  # None where LAPACK has no such stage
    seconds: float | None = None  # None for the stages that get derived problems
    mean_iterations: float | None = None  # of the secular roots that converged
    most_iterations: int | None = None
    lapack_failure: str | None = None  # what LAPACK reported, if it failed on this input


def check_stages(
    a: Array,
    stages: Stages | None = None,
    *,
    e: Array | None = None,
    b: Array | None = None,
    type: int = 1,
    judge: str = "lapack",
) -> list[StageCheck]:
    """Solve a problem one stage at a time, and judge and time each stage on its own input.

    Args:
        a: matrices (..., n, n), read from their lower triangles; with `e`, diagonals (..., n).
        stages: by default the stock ones of the device where `a` lives.
        e: the off-diagonals (..., n - 1) of real tridiagonal matrices.
        b, type: a pencil's positive definite B (..., n, n), and its type, as in `sygvd`.
        judge: supplies the true eigenvalues and roots: "lapack" in double precision or, up to
            n = 64, "mpmath".

    Returns:
        Records in the order in which the stages run; "merge" and "tree" sum up those before.
        Without `e` or `b`, those of subsets, bands, pencils and linear systems follow, on problems
        derived from `a`. The last, "syevd", "stevd" or "sygvd", are of a whole solve by the route
        that an ordinary call takes.
    """
    stages, subject = choose_stages(a, stages, None), subject_of(a, e, b, type)
    return rows_of(examine(subject, stages, choose_truth(judge, subject.inputs[0].shape[1])))


@np.errstate(all="ignore")  # a faulty stage may hand the next one, or its judge, anything
def examine(subject: Subject, stages: Stages, truth: Truth) -> list[Judged]:
    if subject.inputs[0].size == 0:
        return []
    # Timing comes first: BLAS threads keep spinning for a while after the judges' products.
    solution, whole = time_call(subject.solve, subject.inputs, stages)
    seconds = time_stages(subject.solve, subject.inputs, stages) | {(subject.name, None): whole}
    judged = subject.judge(stages, solution, truth)
    return [x._replace(seconds=seconds.get((x.stage, x.level))) for x in judged]


def rows_of(judged: Iterable[Judged]) -> list[StageCheck]:
    rows = []
    for x in judged:
        shared = x.seconds, x.iterations[0], x.iterations[1], x.lapack_failure
        for measure, ours in x.ours.items():
            theirs = float(x.theirs[measure]) if measure in x.theirs else None
            rows.append(StageCheck(x.stage, x.level, measure, float(ours), theirs, *shared))
    return rows


def check_to_band(
    a: Array,
    bandwidth: int = BANDWIDTH,
    reduce: Callable[[Array, int, bool], Banded] = reduce_to_band,
    device: str = "cpu",
) -> list[StageCheck]:
    """Judge the first half of a two-stage reduction, which `Stages` hides in `tridiagonalize`.

    `reduce(scaled a, bandwidth, vectors)` runs on `device`.
    """
    a = subject_of(a).inputs[0]
    if a.size == 0:
        return []
    a, errors = scale(a, True).a, []
    for function, place in (reduce, device), (lapack_bands.reduce_to_band, "cpu"):
        band, q = run_stage(function, place, a, bandwidth, True)
        errors.append(bands.to_band(a, band, explicit(q, place, band)))
    return rows_of([Judged("to_band", None, errors[0], errors[1])])
