"""Each study runs at a tiny size, leaves its table and its figure, and shows what it must."""

import sys
from dataclasses import replace
from math import inf

import numpy as np
import pytest
from matplotlib.image import imread

from experiments.studies import growth, leaf_size, safeguards, sorting, stress, tolerance, trees
from experiments.studies.study import Study, grouped, table
from stedc.arrays import move
from stedc.backends import stock_stages
from stedc.reference import NAMES, matrix
from stedc.reference.ratios import LIMIT
from tests.support.figures import marks


@pytest.fixture
def run(tmp_path, monkeypatch, saved_figures):
    """Run a study, check its files, and return its rows and its page."""
    monkeypatch.setenv("STEDC_RESULTS", str(tmp_path / "results"))

    def run(module, *arguments, seconds=inf):
        rows = module.run(Study("tiny", seed=3, seconds=seconds), *arguments)
        page = (tmp_path / "results" / "tiny.md").read_text(encoding="utf-8")
        assert "seed 3" in page and f"NumPy {np.__version__}" in page
        assert imread(tmp_path / "results" / "tiny.png").std() > 0
        (figure,) = saved_figures
        assert figure.axes and all(map(marks, figure.axes))
        assert rows and "--- |\n| " in page
        return rows, page

    return run


def test_stress_reports_a_failing_solver_and_goes_on(run, monkeypatch):
    solve = stress._lapack

    def fail_on_five(a):
        if len(a) == 5:
            raise np.linalg.LinAlgError("gave up")
        return solve(a)

    monkeypatch.setattr(stress, "_lapack", fail_on_five)
    cases = [stress.Case("eig7", n, "float32", n < 20) for n in (5, 12, 20)]
    rows, page = run(stress, [*cases, stress.Case("zero", 4, "complex128")])
    assert [(row.n, row.solver) for row in rows if row.failure] == [(5, "LAPACK")]
    assert "stedc 0 of 4, LAPACK 1 of 3" in page and "LinAlgError: gave up" in page
    assert [row.eigenvalues for row in rows if row.n == 20] == [None]


@pytest.mark.parametrize(
    ("spoil", "failure"),
    [
        (lambda w, v: (w, v), ""),
        (lambda w, v: (w, v * np.nan), "NaN or infinity"),
        (lambda w, v: (w + 1e-9, v), "a ratio above 10"),
        (lambda w, v: (w[::-1], v[:, ::-1]), "eigenvalues out of order"),
    ],
)
def test_stress_names_the_failure(spoil, failure):
    a = matrix("gaussian", 6)
    assert stress.judge(lambda a: spoil(*np.linalg.eigh(a)), a, None)[-1] == failure


@pytest.mark.parametrize(("where", "largest"), [("cpu", 512), ("cuda", 8192)])
def test_stress_covers_the_gallery(where, largest):
    cases = stress.default_cases(where)
    assert len(grouped(cases, "family", "dtype")) == 4 * len(NAMES)
    assert max(case.n for case in cases if case.family == "eig7") == largest


def test_a_full_sort_gives_the_same_eigenvalues(run):
    rows, page = run(sorting, [(3, 20), (1, 40)])
    assert [row.eigenvalue_difference for row in rows] == [0, 0]
    assert "| 3 × 20 |" in page


def test_a_faulty_sort_shows_in_the_eigenvalues(monkeypatch):
    sort = sorting.order_by_sorting
    monkeypatch.setattr(sorting, "order_by_sorting", lambda *x: (y := sort(*x))._replace(z=y.z / 2))
    monkeypatch.setattr(Study, "ms", lambda *_: 1)
    assert sorting.measure(Study("tiny"), 1, 20).eigenvalue_difference > 1e-3


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("family", ["gaussian", "toeplitz"])  # the second has equal poles
def test_the_sorting_stage_gives_the_stock_bits(stages, family, dtype):
    t = trees.Tridiagonal(
        *(move(x, stages.device) for x in trees.reduced(family, 40, dtype, 0, "cpu"))
    )
    found = t.solve(replace(stages, order=sorting.order_by_sorting)).check()
    expected = t.solve(replace(stages))
    assert (found.w == expected.w).all() and (found.v == expected.v).all()


def test_a_loose_tolerance_deflates_more_and_costs_residual_alone(run):
    rows, _ = run(tolerance, 32, [4.0, 2.0**40])
    assert all(row.orthogonality <= LIMIT for row in rows)
    assert all(row.residual <= LIMIT for row in rows if row.tolerance == 4)
    stock, loose = (row for row in rows if row.family == "planted_geometric")
    assert loose.share_deflated > stock.share_deflated and loose.residual > LIMIT


def test_every_leaf_size_is_accurate(run):
    rows, _ = run(leaf_size, [(2, 24)], [2, 8, 32])
    assert [row.leaf_size for row in rows] == [2, 8, 32]
    assert all(max(row.residual, row.orthogonality) <= LIMIT for row in rows)
    assert len({row.residual for row in rows}) == 3


def test_each_safeguard_keeps_one_ratio(run):
    rows, page = run(safeguards, 64, ["rotated_glued_wilkinson"])
    by_variant = {row.variant: row for row in rows if row.dtype == "float64"}
    assert by_variant["no Gu–Eisenstat"].orthogonality > LIMIT
    assert by_variant["no offset"].residual > LIMIT >= by_variant["no offset"].orthogonality
    assert "stock 0," in page


def test_plain_roots_lose_the_residual_on_both_sets(stages):
    t = trees.gaussian(1, 128, 0, stages.device)
    residual, orthogonality = t.errors(safeguards.variants(stages)["no offset"])
    assert max(t.errors(replace(stages))) <= LIMIT
    assert inf > residual > LIMIT >= orthogonality


def test_growth_judges_every_stage_in_both_precisions(run, monkeypatch):
    monkeypatch.setattr(growth, "LAPACK_UP_TO", 24)
    rows, _ = run(growth, [12, 24, 48])
    assert len(grouped(rows, "dtype", "stage")) == 2 * len(growth.STAGES)
    assert all(0 < row.ours <= LIMIT * row.n for row in rows)
    assert all(row.lapack is None if row.n > 24 else row.lapack <= LIMIT * row.n for row in rows)


def test_growth_blames_the_stage_at_fault():
    stock = stock_stages("cpu")
    faulty = replace(stock, weights=lambda *x: stock.weights(*x) * np.linspace(1, 1.001, 16))
    errors = growth.stage_errors(
        matrix("gaussian", 16, batch=1), faulty, lambda *t: trees.Tridiagonal(*t).solve(faulty)
    )
    blamed = {stage for (_, stage), error in errors.items() if error > LIMIT * 16}
    assert blamed == {"tree", "whole solve"}


def test_the_exponent_of_a_power_law():
    rows = [growth.Row("", "", "", n, 3 * n**0.5, None) for n in (4, 16, 64)]
    assert (growth.exponent(rows, "ours"), growth.exponent(rows, "lapack")) == (0.5, None)


def test_cases_past_the_time_limit_are_counted(run):
    rows, page = run(leaf_size, [(1, 8), (1, 9), (1, 10)], [4], seconds=0)
    assert [row.shape for row in rows] == ["1 × 8"]
    assert "2 cases not run within 0 s" in page


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("", ("cpu", 0, inf)),
        ("--device cuda --seed 7", ("cuda", 7, 25)),
        ("--device cuda --seconds 90", ("cuda", 0, 90)),
    ],
)
def test_options(monkeypatch, arguments, expected):
    monkeypatch.setattr(sys, "argv", ["study", *arguments.split()])
    study = Study.from_command_line("tiny", "Why?")
    assert (study.device, study.seed, study.seconds) == expected


def test_table():
    assert table(["a", "b"], [(1234.5, None), (0.012345, inf)]).splitlines() == [
        "| a | b |",
        "| --- | --- |",
        "| 1234 | not run |",
        "| 0.0123 | inf |",
    ]
