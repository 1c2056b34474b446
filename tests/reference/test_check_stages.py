from dataclasses import fields, replace
from functools import partial

import numpy as np
import pytest

from stedc import syevd
from stedc.arrays import move
from stedc.reference import check_stages, matrix
from stedc.reference.ratios import LIMIT
from stedc.reference.trace import trace_dense
from stedc.stock import stock_stages
from stedc.tridiag import two_stage
from tests.reference.checks import DTYPES, assert_same_bits, gallery, with_leaves

STOCK = stock_stages("cpu")
SUMMARIES = {"merge", "tree", "syevd"}
OFF = 1 + 1e-9


def flagged(records):
    return list(dict.fromkeys(record.stage for record in records if record.ours > LIMIT))


@pytest.mark.parametrize("dtype", DTYPES)
def test_stock_stages_and_lapack_pass(stages, dtype):
    a = gallery(45, dtype, ["gaussian", "eig7", "glued_wilkinson", "leaderboard_clustered", "zero"])
    records = check_stages(move(a, stages.device), with_leaves(stages, 4))
    assert [r for r in records if not max(r.ours, r.lapack or 0) <= LIMIT] == []
    assert {r.level for r in records} == {None, 0, 1, 2, 3, 4}


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_two_stage_reduction_passes(dtype):
    a = gallery(45, dtype, ["gaussian", "eig7", "leaderboard_rankdef", "zero"])
    stages = replace(STOCK, tridiagonalize=partial(two_stage.tridiagonalize, bandwidth=6))
    assert flagged(check_stages(a, stages)) == []


def test_every_stage_has_rows_and_lapack_stands_beside_those_it_has():
    records = check_stages(matrix("gaussian", 20))
    names = {field.name for field in fields(STOCK) if callable(getattr(STOCK, field.name))}
    assert {r.stage for r in records} == names | SUMMARIES | {"back_transform"}
    beside = {"tridiagonalize", "leaves", "deflate", "secular", "back_transform", "chase"}
    beside |= SUMMARIES | {"cholesky", "standardize", "solve_definite"}
    assert {r.stage for r in records if r.lapack is not None} == beside
    assert len({r[:3] for r in records}) == len(records)


def test_the_trace_is_the_pipeline():
    a = matrix("gaussian", 21, batch=2)
    for traced, solved in zip(trace_dense(a, STOCK).solution, syevd(a), strict=True):
        assert_same_bits(traced, solved)


def scaling(field, factor=OFF):
    return lambda record: record._replace(**{field: getattr(record, field) * factor})


FAULTS = [
    ("scale", scaling("a")),
    ("tridiagonalize", scaling("e")),
    ("tridiagonalize", lambda reduction: reduction._replace(q=scaling("tau")(reduction.q))),
    ("tear", scaling("d")),
    ("leaves", lambda result: (scaling("w")(result[0]), result[1])),
    ("leaves", lambda result: (scaling("ends")(result[0]), result[1])),
    ("order", scaling("rho")),
    ("order", scaling("poles")),
    ("deflate", scaling("values")),
    ("deflate", scaling("gathered")),
    ("deflate", scaling("ends")),
    ("secular", scaling("offset")),
    ("weights", lambda weights: weights * OFF ** np.arange(weights.shape[1])),
    ("combine", lambda result: (scaling("w")(result[0]), result[1])),
    ("combine", lambda result: (scaling("ends")(result[0]), result[1])),
    ("combine", lambda result: (result[0], scaling("norm")(result[1]))),
    ("vectors", lambda v: v * OFF),
    ("vectors", lambda v: v * np.nan),
    ("finish", scaling("w")),
    ("select", lambda v: v * OFF),
    ("scale_band", scaling("a")),
    ("scale_band", lambda scaled: scaled._replace(a=np.where(scaled.a == 0, 1e-30, scaled.a))),
    ("chase", scaling("e")),
    ("chase", lambda reduction: reduction._replace(q=scaling("tau")(reduction.q))),
    ("cholesky", scaling("u")),
    ("standardize", lambda c: c * OFF),
    ("recover", lambda v: v * OFF),
    ("finish_pencil", scaling("w")),
    ("finish_pencil", scaling("v")),
    ("solve_definite", scaling("x")),
    ("check_symmetry", lambda info: info * 0),
    ("reject", scaling("info", 0)),
]


@pytest.mark.parametrize(("stage", "spoil"), FAULTS, ids=[stage for stage, _ in FAULTS])
def test_a_fault_shows_first_in_its_own_row(stage, spoil):
    faulty = replace(STOCK, **{stage: lambda *inputs: spoil(getattr(STOCK, stage)(*inputs))})
    assert (
        flagged(check_stages(gallery(32, "float64", ["gaussian", "toeplitz"]), faulty))[0] == stage
    )


def test_stages_that_solve_a_wrong_problem_well_are_not_blamed():
    faulty = replace(STOCK, secular=lambda equation: scaling("offset")(STOCK.secular(equation)))
    assert flagged(check_stages(matrix("gaussian", 32), faulty)) == [
        "secular",
        "merge",
        "tree",
        "syevd",
    ]


def test_only_the_lower_triangle_counts():
    a = matrix("gaussian", 9, dtype="complex64")
    assert check_stages(np.where(np.tri(9, dtype=bool), a, np.nan)) == check_stages(a)


def test_smallest_inputs():
    assert check_stages(np.zeros((0, 0))) == []
    assert {record.ours for record in check_stages([[3]])} == {0}


def test_bad_inputs():
    with pytest.raises(np.linalg.LinAlgError, match="square"):
        check_stages(np.zeros((2, 3)))
    with pytest.raises(ValueError, match="NaN"):
        check_stages(np.full((2, 2), np.nan))
