"""The judges measure the solver, and not their own rounding: mpmath and fractions say so."""

from fractions import Fraction

import mpmath
import numpy as np
import pytest

import stedc
from stedc.arrays import move
from stedc.reference import check_stages, matrix, ratios
from stedc.reference.checks.intermediates import tree_intermediates
from stedc.reference.checks.judges import merges
from stedc.reference.checks.judges.truth import choose_truth, true_spectrum
from stedc.reference.extended import Pair, difference, extend, rounded, sqrt
from stedc.reference.lapack import dense
from stedc.tree import update_vectors
from tests.support.checks import host

EPS = np.finfo(float).eps
exactly = np.vectorize(Fraction, otypes=[object])


def exact_value(pair):
    return exactly(host(pair.head)) + exactly(host(pair.tail))


def test_entry_by_entry_a_pair_has_twice_the_digits(device):
    x, y, z = np.random.default_rng(0).standard_normal((3, 50)) * 10.0 ** np.arange(-25, 25)
    a, b, c = (Pair(move(one, device)) for one in (x, y, z))
    found, expected = (a * b - c) / (a + c), (exactly(x) * exactly(y) - exactly(z))
    expected /= exactly(x) + exactly(z)
    assert abs(exact_value(found) / expected - 1).max() < 100 * EPS**2
    assert abs(exact_value(sqrt(a * a + b * b)) ** 2 / exact_value(a * a + b * b) - 1).max() < 1e-30


@pytest.mark.parametrize("size", [1, 2.0**-900, 2.0**900])
@pytest.mark.sampled(every=4)
def test_a_long_product_of_one_sign_is_right_to_a_ten_thousandth_of_eps(device, size):
    a, b = np.random.default_rng(0).uniform(0.9, 1, (2, 2, 8192))
    a *= [[size], [size * 1e-9]]
    found = exact_value(Pair(move(a, device)) @ move(b.T, device))
    assert abs(found / (exactly(a) @ exactly(b.T)) - 1).max() < 1e-4 * EPS


@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        ("gaussian", "complex128"),
        ("eig7", "float64"),
        ("planted_clustered", "complex128"),
        ("planted_geometric", "float64"),
        ("uniform_large", "float64"),
    ],
)
def test_the_true_spectrum_is_that_of_mpmath(device, name, dtype):
    a = extend(move(matrix(name, 14, batch=1, dtype=dtype), device))
    expected = choose_truth("mpmath", 14)(a)
    assert abs(difference(true_spectrum(a), expected)).max() < 1e-3 * EPS * rounded(expected).max()


@pytest.mark.parametrize("gap", [1e-16, 1e-14, 1e-12, 2.0**-29, 2.0**-27, 1e-6])
def test_gaps_of_any_size_leave_the_spectrum_true(gap):
    """H diag(w) H / n is formed without rounding in a `Pair`, for a Hadamard matrix H."""
    h = np.ones((1, 1))
    for _ in range(7):
        h = np.block([[h, h], [h, -h]])
    w = np.sort(np.r_[-1, 0.5 + gap * np.random.default_rng(0).uniform(0, 2, 127).cumsum()])
    a = Pair(h * w / 128) @ h
    assert abs(difference(true_spectrum(a[None]), w)).max() < 1e-2 * EPS


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_the_ratios_are_those_of_mpmath(dtype):
    a = matrix("gaussian", 12, dtype=dtype)
    w, v = stedc.eigh(a)
    with mpmath.workdps(40):
        exact_a, exact_v = mpmath.matrix(a.tolist()), mpmath.matrix(v.tolist())
        residual = mpmath.mnorm(exact_a * exact_v - exact_v * mpmath.diag(w.tolist()), 1)
        gram = mpmath.mnorm(exact_v.H * exact_v - mpmath.eye(12), 1)
    expected = np.array([residual / ratios.norm(a), gram], float) / (12 * EPS)
    np.testing.assert_allclose([ratios.residual(a, w, v), ratios.orthogonality(v)], expected, 1e-5)


def test_strips_leave_the_ratios_as_they_are(monkeypatch):
    d, e = np.random.default_rng(0).standard_normal((2, 21))
    a, (w, v) = matrix("gaussian", 21), stedc.eigh_tridiagonal(d, e[1:])

    def measured():
        found = ratios.residual(a, w, v), ratios.tridiagonal_residual(d, e[1:], w, v)
        return *found, ratios.orthogonality(v), ratios.pencil_residual(a, a @ a, w, v)

    whole = measured()
    monkeypatch.setattr(ratios, "_STRIP", 1)
    np.testing.assert_allclose(measured(), whole, rtol=1e-5)


def test_the_error_of_a_merges_product_is_the_exact_one():
    d, e = dense.tridiagonalize(matrix("gaussian", 12, batch=1) / 8)[:2]
    ((_, halves, merge, _, v),) = tree_intermediates(d, e, stedc.stock_stages()).levels
    (poles,), (origin,), (offset,) = merge.deflation.equation.poles, *merge.roots[:2]
    assert merge.deflation.equation.count == 12
    distances = exactly(poles)[:, None] - exactly(poles[origin]) - exactly(offset)
    u = np.empty((12, 12), object)
    u[merge.update.source[0]] = exactly(merge.weights * np.sign(merge.update.z)).T / distances
    u /= exactly(merge.columns.norm)
    np.testing.assert_allclose(update_vectors(merge)[0], u.astype(float), rtol=4 * EPS)
    error = exactly(v[0]) - np.vstack([exactly(halves[0]) @ u[:6], exactly(halves[1]) @ u[6:]])
    expected = float(abs(error).sum(axis=0).max()) / (12 * EPS)
    assert merges.vectors(merge, halves, v)["product"] == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("name", ["gaussian", "eig7"])
def test_every_row_agrees_with_mpmaths(name):
    a = matrix(name, 12)
    ours, exact = (check_stages(a, judge=x, derived=False) for x in ("lapack", "mpmath"))
    for found, expected in zip(ours, exact, strict=True):
        assert found[3:5] == pytest.approx(expected[3:5], abs=1e-4), found


def test_eigenvalues_are_not_blamed_for_the_judges_rounding():
    rows = check_stages(matrix("gaussian", 128), derived=False)
    in_eps = {
        x.stage: (128 * x.ours, 128 * x.lapack) for x in rows if x[2] == "eigenvalues" and x[4]
    }
    assert list(in_eps) == ["tridiagonalize", "tree", "syevd"]
    assert all(0.1 < error < 4 for pair in in_eps.values() for error in pair), in_eps
