"""The benchmark of every way in, on the NumPy stages: its rows run, and wrong results fail."""

import json
from functools import partial

import numpy as np
import pytest

from experiments.benchmarks import ways_in
from experiments.harness.ways import problems, rows
from experiments.harness.ways.kinds import restored
from experiments.harness.ways.measure import Limit, Times, measure
from experiments.harness.ways.problems import Shape
from stedc.reference.ratios import LIMIT


@pytest.fixture
def tiny(monkeypatch, tmp_path):
    monkeypatch.setenv("STEDC_RESULTS", str(tmp_path))
    for size in rows.SIZES:
        monkeypatch.setitem(
            rows.SIZES, size, ((2, 3), (3, 5)) if "batch" in size else ((1, 1), (13, 15))
        )


@pytest.mark.parametrize("work", rows.WORKS, ids=lambda x: x.name)
def test_a_right_result_passes_and_a_wrong_one_does_not(work):
    problem = work.make(Shape(1, 14, "float64", "cpu"))
    found = restored(problem.function(*problem.arrays, **problem.options), "cpu")
    assert problem.error(*found).max() <= LIMIT
    for i in (i for i, x in enumerate(found) if x.dtype.kind == "f"):
        wrong = [x + 1e-9 * (i == j) for j, x in enumerate(found)]
        assert problem.error(*wrong).max() > LIMIT


def test_true_pairs_with_other_indices_fail():
    problem = problems.tridiagonal_subset(Shape(1, 40, "float64", "cpu"), 3)
    first, last = problem.options["select_range"]
    others = problem.function(*problem.arrays, select="i", select_range=(first + 1, last + 1))
    assert problem.error(*others).max() == np.inf


def test_a_row_that_raises_comes_first_and_stops_no_other(tiny, monkeypatch, capsys, tmp_path):
    broken = rows.Work(
        "broken", partial(problems.dense, lambda a, device: 1 / 0), ["numpy"], ["small matrix"]
    )
    monkeypatch.setattr(
        rows, "WORKS", (rows.WORKS[0]._replace(sizes=["small batch"]), broken, rows.WORKS[2])
    )
    assert ways_in.main(["numpy", "--device", "cpu", "--seconds", "0"]) == 1
    first, *others = capsys.readouterr().out.split("worst gap first")[1].splitlines()[4:]
    gaps = [float(x.split("|")[1]) for x in others]
    assert "ZeroDivisionError" in first and len(gaps) == 6 and gaps == sorted(gaps, reverse=True)
    assert len(json.loads((tmp_path / "ways_in.json").read_text(encoding="utf-8"))) == 7


def test_a_seed_draws_the_shapes_and_a_limit_sets_the_gap():
    names = [list(map(str, rows.survey(seed, "cuda"))) for seed in (1, 1, 2)]
    assert names[0] == names[1] != names[2] and all(row.limit for row in rows.targets(0))
    limits = None, Limit(12), Limit(2, "× peer"), Limit(1, "× bare")
    assert [Times(6, 2, 3, "peer").gap(x) for x in limits] == [3, 0.5, 1, 3]


@pytest.mark.exhaustive
@pytest.mark.parametrize("kind", ["numpy", "torch", "torch backward", "jax.jit", "torch list"])
def test_every_row_runs(tiny, torch, jax, kind):
    with_doubles = jax.config.jax_enable_x64
    try:
        for row in rows.survey(0, "cpu"):
            if row.kind == kind:
                assert measure(row, "all", 0).gap(None) > 0
    finally:
        jax.config.update("jax_enable_x64", with_doubles)
