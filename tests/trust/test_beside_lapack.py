"""Inputs on which a solver can keep loose bounds and still be wrong where LAPACK is right."""

from functools import partial

import numpy as np
import pytest
import scipy.linalg

import stedc
from stedc.kernels.tuning import forcing
from stedc.kernels.tuning.h100 import H100
from stedc.reference import matrix, ratios
from stedc.reference.contract import exact, pencils
from stedc.reference.contract.judge import judge
from stedc.reference.contract.problem import PERTURBATIONS, Problem, nudged
from tests.support.checks import DTYPES, REAL, host
from tests.support.outcomes import assert_solves
from tests.support.routes import each_route, tuned


def assert_keeps_the_contract(problem, stages, *measures):
    scores = judge(problem, stages)
    assert set(measures) <= set(scores), "a promise that should bind this problem does not"
    assert max(scores.values()) <= 1, scores


def bipartite(n):
    a = np.zeros((n, n))
    a[: n // 3, n // 3 :] = 1
    return a + a.T


def star_laplacian(n):
    a = np.eye(n)
    a[0] = a[:, 0] = -1
    a[0, 0] = n - 1
    return a


def ones(n):
    return np.ones((n, n))


def graded(s, dtype="float64"):
    return ((np.eye(len(s)) + 1) * np.outer(s, s)).astype(dtype)


def tridiagonal(d, e):
    return np.diag(d) + np.diag(e, 1) + np.diag(e, -1)


def second_difference(n):
    return tridiagonal(np.full(n, 2.0), np.full(n - 1, -1.0))


constant_blocks = pytest.mark.parametrize("build", [bipartite, star_laplacian, ones])


@constant_blocks
@pytest.mark.parametrize("dtype", REAL)
def test_constant_blocks_on_the_cpu(build, dtype):
    for n in 97, 382:
        problem = Problem("dense", build(n).astype(dtype))
        assert_keeps_the_contract(problem, stedc.stock_stages("cpu"), "orthogonality")


@pytest.mark.parametrize("build", [bipartite, star_laplacian])
def test_constant_blocks_in_blocks_of_reflectors(launched, build):
    problem = Problem("dense", build(200).astype("float32"))
    assert_keeps_the_contract(problem, tuned(forcing.blocked_reflectors), "orthogonality")
    assert "gram_matrices" in launched


@pytest.mark.parametrize("build", [bipartite, star_laplacian])
@pytest.mark.sampled(every=2)
def test_constant_blocks_on_tiles(tiles, launched, build):
    problem = Problem("dense", build(200).astype("float32"))
    assert_keeps_the_contract(problem, tuned(forcing.on_tiles), "orthogonality")
    assert "reflect_slabs" in launched


@pytest.mark.parametrize("build", [bipartite, star_laplacian])
@pytest.mark.parametrize("dtype", ["float32", "float64", "complex128"])
@pytest.mark.sampled(every=2)
def test_constant_blocks_in_the_fewest_chunks(tiles, launched, build, dtype):
    problem = Problem("dense", build(H100.held_slabs_from[np.dtype(dtype).itemsize]).astype(dtype))
    assert_keeps_the_contract(problem, tuned(forcing.held_slabs), "orthogonality")
    assert {"reflect_chunks", "reflect_split_chunks"} & set(launched)


@constant_blocks
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    "changes", [(), (forcing.as_full_batch,), (forcing.two_stages,)], ids=["one", "full", "two"]
)
def test_constant_blocks_in_a_batch_on_the_gpu(gpu, changes, build, dtype):
    problem = Problem("dense", build(684).astype(dtype), batch=16)
    assert_keeps_the_contract(problem, tuned(*changes), "orthogonality")


@pytest.mark.parametrize(("n", "dtype"), [(16_384, "float32"), (4700, "float64")])
def test_all_ones_at_full_size(cupy, n, dtype):
    """The bounds are those that any result of LAPACK's allows."""
    a = cupy.ones((n, n), dtype)
    w, v, _ = stedc.syevd(a).check()
    assert ratios.orthogonality(v) <= 4 and ratios.residual(a, w, v) <= 4
    assert ratios.eigenvalue_error(w, np.append(np.zeros(n - 1), n)) <= 10 / n**0.5


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_covariance_in_mixed_units_from_its_upper_triangle(device, dtype):
    a = graded([1, 1e4, 1e8, 1e12], dtype)
    for w in (
        stedc.linalg.eigvalsh(a, "U", device=device),
        stedc.linalg.eigh(a, "U", device=device)[0],
    ):
        assert w[0] == pytest.approx(1.25, rel=1e-6)


def test_the_smallest_eigenvalue_of_a_graded_matrix(device):
    a = graded(10.0 ** -np.arange(9))
    assert stedc.eigvalsh(a, device=device)[0] == pytest.approx(1.111e-16, rel=1e-3, abs=0)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("n", [3, 9, 25])
def test_gradings_over_the_whole_range_for_every_solver(stages, n, dtype):
    top = np.log10(np.finfo(dtype).max) / 2 - 2
    for s in np.logspace(0, -5, n), np.logspace(top, 0, n), np.logspace(top / 2, -top / 2, n):
        falling = graded(s, dtype)
        narrow = np.triu(np.tril(falling.real, 1), -1)
        problems = [
            Problem("dense", falling),
            Problem("dense", falling[::-1, ::-1], lower=False, vectors=False),
            Problem("dense", falling, subset=(0, 1)),
            Problem("band", falling[::-1, ::-1], lower=False, bandwidth=n - 1),
            Problem("tridiagonal", narrow + np.diag(narrow.diagonal())),
            Problem("tridiagonal", (narrow + np.diag(narrow.diagonal()))[::-1, ::-1]),
        ]
        for problem in problems:
            assert_keeps_the_contract(problem, stages, "relative error")


def test_a_graded_matrix_whose_bulge_cancels(stages):
    h = np.array([[1, 2.1e-3, 9.5e-12, 8e-13], [0, 1, 1.5e-3, 4e-4], [0, 0, 1, 0.95], [0, 0, 0, 1]])
    s = np.sqrt([5.21e26, 8.05e8, 1.24e-9, 1.92e-27])
    a = ((h + np.triu(h, 1).T) * np.outer(s, s)).astype("float32")
    assert_keeps_the_contract(Problem("dense", a, vectors=False), stages, "relative error")


@pytest.mark.parametrize(
    ("d", "e"),
    [
        ([6.419e-10, 1, 1.558e9], [2.411e-5, 3.756e4]),
        ([2.344e-6, 2.171e-7, -1.882e6, 1.135e8], [8.098e-7, -3.151, 2.267e7]),
    ],
)
def test_first_components_below_a_coupling_that_vanishes_in_one_sweep(device, d, e):
    d, e = np.float32(d), np.float32(e)
    a = tridiagonal(d, e).astype(float)
    expected = exact.first_components(a.diagonal(), a.diagonal(1), np.linalg.eigvalsh(a)[-1:])
    found = stedc.eigh_tridiagonal(d, e, device=device)[1][0, -1]
    assert 0 < expected < 1e-18 and found == pytest.approx(expected[0], rel=1e-4, abs=0)


def test_small_eigenvectors_below_a_large_block_that_nearly_cancels(stages):
    """Each row's residual is small beside the terms of that row."""
    d = [1.289e5, 1.753e5, 200, 175.9, 37.29, 9.611, 1.913, 1.59, 0.3066, 1.606, 2.764, 0.237]
    e = [-1.501e5, 336.2, 26.88, 42.84, 11.96, 0.8241, -0.661, -0.3065, 0.1914, 1.716, -0.1758]
    a = tridiagonal(d, e) * np.random.default_rng(0).uniform(0.5, 1, (16, 1, 1))
    w, v, _ = stedc.syevd(a, stages=stages)
    residual = abs(a @ v - v * w[:, None])[:, 4:, :4].max(axis=(1, 2))
    assert np.median(residual) < 20 * np.finfo(float).eps * max(d[4:])


def test_a_string_whose_masses_span_six_decades(stages):
    a, b = (x.astype("float32") for x in (second_difference(16), np.diag(np.logspace(0, -6, 16))))
    assert stedc.eigh(a, b, device=stages.device)[0][0] == pytest.approx(0.5702, abs=1e-4)
    assert_keeps_the_contract(Problem("pencil", a, b), stages, "relative error", "lowest tenth")


def test_gauss_laguerre_weights(device):
    d, e = 2.0 * np.arange(24) + 1, np.arange(1.0, 24)
    _, weights = np.polynomial.laguerre.laggauss(24)
    dense = stedc.eigh(tridiagonal(d, e), lower=False, device=device)
    for _, v in stedc.eigh_tridiagonal(d, e, device=device), dense:
        np.testing.assert_allclose(v[0] ** 2, weights, rtol=1e-12)


@pytest.mark.parametrize("lower", [True, False])
def test_gauss_hermite_weights_where_both_ends_are_equal(stages, lower):
    a = tridiagonal(np.zeros(24), np.sqrt(np.arange(1, 24) / 2)).astype("float32")
    assert_keeps_the_contract(Problem("dense", a, lower=lower), stages, "first components")


@pytest.mark.parametrize("lower", [True, False])
def test_an_oscillator_in_a_nearly_dependent_basis(stages, lower):
    x = 0.39 * (np.arange(40) - 20)
    delta, centre = x[:, None] - x, (x[:, None] + x) / 2
    b = np.exp(-(delta**2) / 2)
    a = b * (1 - delta**2 + centre**2 + 0.25) / 2
    w, v = stedc.eigh(a, b, lower=lower, subset_by_index=(0, 4), device=stages.device)
    theirs = scipy.linalg.eigh(a, b, lower=lower)
    bound = 10 * abs(a @ theirs[1] - b @ theirs[1] * theirs[0])[:, :5].max()
    assert abs(a @ v - b @ v * w).max() <= bound < 1e-11
    assert_keeps_the_contract(Problem("pencil", a, b, lower), stages, "lowest tenth")


@pytest.mark.parametrize("n", [26, 40, 72])
def test_one_nearly_dependent_direction_leaves_the_other_pairs_accurate(stages, n):
    """Its huge eigenvalue must not set the deflation threshold of the small ones."""
    a, b = np.diag(np.linspace(2, 3, n)), np.eye(n) * (1 + 1e-13) - 1 / n
    problem = Problem("pencil", a, b, lower=False)
    w, v, _ = stedc.sygvd(a, b, lower=False, stages=stages).check()
    assert pencils.backward_errors(problem, w, v).max() < ratios.LIMIT * problem.unit


def test_the_weak_directions_of_b_keep_their_rounding_from_the_lowest_pairs(device):
    """Two whole substitutions, in place of `sygst`'s method, give a thousand times more."""
    n, rng = 39, np.random.default_rng(0)
    x, a = np.arange(n) / 4, np.diag(np.where(np.arange(n) < n // 2, 1, 1e-6))
    b = np.exp(-((x[:, None] - x) ** 2) / 2) + 1e-13 * np.eye(n)
    problems = [nudged(Problem("pencil", a, b), rng) for _ in range(PERTURBATIONS)]

    def errors(eigh):
        return [pencils.backward_errors(x, *eigh(x.a, x.b))[: n // 10].max() for x in problems]

    ours, theirs = errors(partial(stedc.eigh, device=device)), errors(scipy.linalg.eigh)
    assert np.median(ours) <= 10 * max(theirs)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("n", [2, 7, 40])
def test_an_exactly_singular_b_is_refused(device, n, dtype):
    b = np.corrcoef(np.random.default_rng(n).standard_normal((n, 3 * n)))
    b[1], b[:, 1] = b[0], b[:, 0]
    np.fill_diagonal(b, 1)
    b[0, 1] = b[1, 0] = 1
    batch = np.array([b, 4 * b, b / 16], dtype)
    assert stedc.sygvd(np.eye(n, dtype=dtype), batch, device=device).info.tolist() == [2] * 3
    assert stedc.posv(batch, np.ones(n, dtype), device=device).info.tolist() == [2] * 3


@pytest.mark.parametrize(
    ("dtype", "s"), [("float32", 1e21), ("complex64", 1e36), ("float64", 1e300)]
)
@pytest.mark.parametrize("n", [2, 34])
def test_a_pencil_in_units_that_span_the_range(device, n, dtype, s):
    units, expected = np.resize([s, 1 / s], n), np.arange(1.0, n + 1)
    for type, of_a in (1, units), (2, 1 / units), (3, 1 / units):
        a, b = (np.diag(x).astype(dtype) for x in (of_a * expected, units))
        w, v = stedc.eigh(a, b, type=type, device=device)
        np.testing.assert_allclose(w, expected, rtol=1e-6)
        np.testing.assert_allclose(
            abs(v), np.diag(units ** (0.5 if type == 3 else -0.5)), rtol=1e-6
        )


@pytest.mark.parametrize("n", [2, 34])
def test_posv_in_units_that_span_the_range(device, n):
    a = np.diag(np.resize(np.float32([1e20, 1]), n))
    b = np.resize(np.float32([[0, 1e38, 1e-20], [1e-19, 1e-37, 1e-44]]), (n, 3))
    x = stedc.posv(a, b, device=device).check().x
    np.testing.assert_allclose(x, b / a.diagonal()[:, None].astype(float), rtol=1e-6, atol=2e-45)
    np.testing.assert_array_equal(x[:2, 0], np.float32([0, 1e-19]))


@pytest.mark.parametrize("n", [4, 70, 140])
@pytest.mark.parametrize("dtype", ["float32", "complex64"])
def test_posv_keeps_subnormal_unknowns_beside_large_ones(device, dtype, n):
    """The large one leaves no room to scale the column up. The others are coupled."""
    a, x = np.eye(n, dtype=dtype), np.zeros(n, dtype)
    a[0, -1] = a[-1, 0] = 0.5
    x[[0, 1, -1]] = 7e-40, 5e17, -3e-39
    found = stedc.posv(a, (ratios.widen(a) @ x).astype(dtype), device=device).check().x
    np.testing.assert_allclose(found, x, rtol=1e-6, atol=2e-44)


def test_a_small_change_leaves_the_signs(device):
    a = np.array([[[2, 1], [1, 1]], [[2 + 1e-9, 1], [1, 1]]])
    v = stedc.linalg.eigh(a, device=device).eigenvectors
    np.testing.assert_allclose(v[0], v[1], atol=1e-8)


@pytest.mark.parametrize("lower", [True, False])
@each_route("complex128", "float32", where=lambda route: route.vectors)
@pytest.mark.sampled(every=11)
def test_every_route_gives_the_same_oriented_vectors(route, dtype, lower):
    a = route.fit(matrix("gaussian", route.n, batch=2, dtype=dtype))
    assert_solves(route, a[:1])
    v = host(route.solve(a, **({"lower": lower} if route.is_dense else {})).v)
    assert (v[:, 0] == abs(v[:, 0])).all()
    expected = np.linalg.eigh(ratios.widen(a))[1][:, :, route.columns(route.n)]
    clear = abs(expected[:, 0]) > 0.01
    expected = expected * np.sign(expected[:, :1]).conj()
    assert clear.any() and abs(v - expected).max(axis=1)[clear].max() < 1e5 * np.finfo(dtype).eps


@pytest.mark.parametrize("lower", [True, False])
@pytest.mark.parametrize("type", [1, 2, 3])
def test_a_pencil_has_oriented_vectors(device, type, lower):
    a = matrix("gaussian", 34, dtype="complex128")
    v = stedc.eigh(a, a @ a + np.eye(34), type=type, lower=lower, device=device)[1]
    assert (v[0].real > 0).all() and not v[0].imag.any()


@pytest.mark.parametrize("order", ["C", "F"])
def test_an_upper_triangle_serves_as_workspace(launched, order):
    a = matrix("gaussian", 67, dtype="complex64")
    expected = stedc.syevd(a, lower=False, device="cuda")
    found = stedc.syevd(a.copy(order), lower=False, overwrite_a=True, device="cuda")
    assert launched.count("reverse_matrices") == 1
    assert all(np.array_equal(x, y) for x, y in zip(found, expected, strict=True))
