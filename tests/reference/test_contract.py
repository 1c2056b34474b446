"""The judge of the accuracy contract: its true values, and what it must and must not flag."""

from dataclasses import replace
from itertools import product

import mpmath
import numpy as np
import pytest
import scipy.linalg

from stedc import stock_stages
from stedc.reference import matrix, ratios
from stedc.reference.contract import exact, pencils
from stedc.reference.contract.judge import judge
from stedc.reference.contract.measures import measures_of
from stedc.reference.contract.problem import Answer, Problem, nudged, solve_with_lapack

EPS = np.finfo(float).eps


def exact_pairs(a):
    with mpmath.workdps(120):
        w, v = mpmath.eigh(mpmath.matrix(a.tolist()))
    return np.array(w.tolist(), float)[:, 0], abs(np.array(v.tolist(), complex))


@pytest.mark.parametrize("name", ["gaussian", "planted_clustered"])
@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_a_refined_spectrum_is_right_to_an_ulp(name, dtype):
    a, _ = exact.normalized(matrix(name, 14, dtype=dtype))
    w, _ = exact_pairs(a)
    assert abs(exact.refined_spectrum(a) - w).max() <= EPS * abs(w).max()


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_a_definite_spectrum_has_every_digit_whatever_the_grading(dtype):
    s = np.random.default_rng(0).permutation(np.logspace(0, -30, 9))
    a = (matrix("uniform", 9, dtype=dtype) + 9 * np.eye(9)) * np.outer(s, s)
    np.testing.assert_allclose(exact.definite_spectrum(a), exact_pairs(a)[0], rtol=1e-13)
    assert exact.definite_spectrum(-a) is None


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize("n", [150, 185, 197])
def test_a_barely_definite_matrix_of_large_norm_is_known_to_be_definite(n, dtype):
    b = np.ones((n, n), dtype) + 20 * EPS * np.eye(n)
    assert abs(exact.lowest_equilibrated(b) - 20 * EPS) <= n * EPS
    assert "status" not in judge(Problem("posv", b, b[:, :1]), stock_stages("cpu"))


def test_first_components_have_every_digit():
    d, e = (2.0 * np.arange(20) + 1) / 64, np.arange(1.0, 20) / 64
    w, v = exact_pairs(np.diag(d) + np.diag(e, 1) + np.diag(e, -1))
    assert v[0].min() < 1e-13
    np.testing.assert_allclose(exact.first_components(d, e, w), v[0], rtol=1e-12)


def test_a_perturbation_keeps_zeros_and_symmetry():
    a = np.triu(np.tril(matrix("gaussian", 6, dtype="complex64"), 2), -2)
    x = nudged(Problem("dense", a), np.random.default_rng(0)).a
    ratio = abs(x[a != 0] / a[a != 0])
    assert x.dtype == a.dtype and (x == x.conj().T).all() and not x[a == 0].any()
    assert 0.5 <= ratio[0] < 1 and 0 < np.ptp(ratio) < 1e-6


def spoiling(field, spoil):
    stock = stock_stages("cpu")

    def finish(*inputs):
        solution = stock.finish(*inputs)
        return solution._replace(**{field: spoil(getattr(solution, field))})

    return replace(stock, finish=finish)


@pytest.mark.parametrize(
    ("measure", "stages"),
    [
        ("status", spoiling("info", lambda info: info - 4)),
        ("invariants", spoiling("v", np.negative)),
        ("invariants", spoiling("w", np.negative)),
        ("eigenvalues", spoiling("w", lambda w: w * (1 + 150 * EPS))),
        ("orthogonality", spoiling("v", lambda v: v * (1 + 300 * EPS))),
        ("residual", spoiling("v", lambda v: v[:, :, ::-1].copy())),
    ],
)
def test_a_fault_is_flagged_even_where_its_ratio_is_below_ten(measure, stages):
    problem = Problem("dense", matrix("gaussian", 100))
    assert max(judge(problem, stock_stages("cpu")).values()) < 1 < judge(problem, stages)[measure]


def test_lapack_breaks_its_own_bound_where_a_pencil_is_graded_the_other_way():
    """Why such pencils need only meet a normwise bound: the same one, with its rows reversed."""
    s = np.logspace(0, 8, 8)
    a, b = matrix("gaussian", 8), np.diag(s * s)
    errors = []
    for order in slice(None), slice(None, None, -1):
        problem = Problem("pencil", a[order, order], b[order, order])
        w, v, _ = solve_with_lapack(problem)
        errors.append(pencils.backward_errors(problem, w, v).max() / problem.unit)
    assert errors[0] < ratios.LIMIT and errors[1] > 1000 * ratios.LIMIT


def test_lapack_breaks_its_own_bound_where_perturbations_keep_a_sum_exact():
    """Why a perturbation also has a factor: LAPACK's luck can outlast every change by one ulp."""
    a = np.float32([[1.05, -1.05], [-1.05, 1.05 + 3e-6]])

    def error(x):
        found = scipy.linalg.eigh(x, eigvals_only=True, driver="evd")[0]
        return abs(found / exact.definite_spectrum(x)[0] - 1) / Problem("dense", x).unit

    directions = (np.float32([[i, j], [j, k]]) for i, j, k in product((-9, 9), repeat=3))
    bound = 100 * max(10, *(error(np.nextafter(a, x)) for x in directions))
    assert np.median([error(a * np.float32(x)) for x in np.linspace(0.55, 0.95, 17)]) > bound


def test_a_linear_solution_may_underflow_but_not_be_lost():
    a, b = np.diag(np.float32([1e20, 1])), np.float32([[1e-24], [1e-19]])
    (measure,) = measures_of(Problem("posv", a, b), ordinary=True).values()
    right = b / a.diagonal()[:, None]
    assert measure.error(Answer(None, right, 0)) < 1 < 1e6 < measure.error(Answer(None, 0 * b, 0))
