"""The values of matrix functions, and their failures."""

from functools import partial

import mpmath
import numpy as np
import pytest
import scipy.linalg

from stedc import spectral
from stedc.arrays import move, namespace
from stedc.calculus import scalars
from stedc.calculus.algebra import Algebra
from stedc.calculus.given import Given
from stedc.linalg import LinAlgError
from stedc.reference import matrix
from tests.support.checks import DTYPES, assert_same_bits, host
from tests.support.derivatives import FUNCTIONS, SPECTRUM, relative_error, with_spectrum


@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.parametrize("dtype", DTYPES)
def test_values_are_right_and_exactly_hermitian(place, name, dtype):
    ours, reference = FUNCTIONS[name]
    a = np.stack([with_spectrum(SPECTRUM, dtype, seed) for seed in (0, 1)])[:, None]
    given = move(a, place)
    found = ours(namespace(given), given)
    assert type(found) is type(given) and (found.shape, found.dtype) == (a.shape, a.dtype)
    assert (found == found.conj().mT).all()
    expected = reference(a[1, 0].astype(complex))
    assert relative_error(host(found)[1, 0], expected) <= 10 * len(SPECTRUM) * np.finfo(dtype).eps


def test_the_upper_triangle_on_the_kernels(cuda, launched):
    a = matrix("gaussian", 8, batch=3)
    found = spectral.power(np.triu(a), 2, lower=False, device=cuda)
    assert launched and relative_error(found, a @ a) < 1e-14


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_rounding_below_zero_spoils_no_root(place, dtype):
    g = matrix("gaussian", 40, dtype=dtype)[:, :3]
    a, eps = g @ g.conj().T, np.finfo(dtype).eps
    assert np.linalg.eigvalsh(a)[0] < 0
    for root in spectral.sqrt(move(a, place)), spectral.power(move(a, place), 0.5):
        assert relative_error(host(root @ root), a) < 40 * eps


@pytest.mark.parametrize(
    ("function", "eigenvalue", "cause"),
    [
        (spectral.sqrt, -1e-5, "has an eigenvalue outside the domain of sqrt"),
        (partial(spectral.sqrt, floor=-0.5), -1, "has an eigenvalue outside the domain of sqrt"),
        (spectral.log, 0, "has an eigenvalue outside the domain of log"),
        (partial(spectral.log, shift=1e-6), -1e-5, "has an eigenvalue outside the domain of log"),
        (partial(spectral.power, p=-1), 0, "has an eigenvalue outside the domain of the power"),
        (partial(spectral.power, p=1.5), -1, "has an eigenvalue outside the domain of the power"),
        (spectral.exp, 100, ".* overflows"),
        (partial(spectral.apply, lambda x: 1 / x), 0, ".* outside the domain of the function"),
        (partial(spectral.projector, subset_by_index=(0, 0)), np.nan, "contains NaN"),
        (partial(spectral.power, p=0), np.inf, "contains NaN"),
    ],
)
def test_a_failure_names_the_matrix_or_is_nan(place, function, eigenvalue, cause):
    a = move(np.float32([np.diag([2, 1]), np.diag([eigenvalue, 1])]), place)
    with pytest.raises(LinAlgError, match=f"matrix 1 {cause}"):
        function(a)
    found = host(function(a, check=False))
    assert np.isnan(found[1]).all()
    assert_same_bits(found[0], function(a[0]))


@pytest.mark.parametrize("n", [24, 64])
@pytest.mark.parametrize("p", [-0.25, -1])
def test_a_shift_bounds_an_inverse_power(place, n, p):
    g = np.random.default_rng(0).standard_normal((60, n, 4), "float32")
    g[30:] *= np.float32(10) ** np.random.default_rng(1).uniform(-3, 1, (30, n, 1)).astype("f")
    g[::3, ::5] = 0
    found = host(spectral.power(move(g @ g.mT, place), p, shift=1e-6))
    assert np.linalg.norm(found, 2, axis=(1, 2)).max() <= 1e-6**p * (1 + 1e-4)


def test_a_negative_eigenvalue_that_is_not_rounding_stays(place):
    a = move(np.diag(np.float32([-0.5, 1e6])), place)
    assert host(spectral.power(a, -0.5, shift=1))[0, 0] == pytest.approx(2**0.5)
    with pytest.raises(LinAlgError, match=r"domain of sqrt.*-0\.5; floor="):
        spectral.sqrt(a)
    laplacian = 2 * np.eye(300) - np.eye(300, k=1) - np.eye(300, k=-1)
    with pytest.raises(LinAlgError, match="domain of sqrt"):
        spectral.sqrt(move(np.float32(laplacian - 3e-4 * np.eye(300)), place))


def test_a_shift_may_bring_the_least_eigenvalue_to_zero(place):
    a = np.stack([with_spectrum([-1, 2, 3], "float32", seed) for seed in range(20)])
    root = host(spectral.sqrt(move(a, place), shift=1))
    assert relative_error(root @ root, a + np.eye(3)) < 1e-5


def test_errors_give_only_advice_that_can_help():
    with pytest.raises(LinAlgError, match=r"overflows: 1000$"):
        spectral.exp(1000 * np.eye(2))
    with pytest.raises(TypeError, match="sqrt takes no keyword 'flor'; its options are shift, "):
        spectral.sqrt(np.eye(2), flor=1)


def test_input_that_is_not_hermitian_is_refused_unless_a_triangle_is_named(place):
    a, b = with_spectrum([1, 2, 3]), with_spectrum([1, 2, 3], seed=1)
    penalised = np.array([[1e5, 0, 0], [0, 4, 1], [0, 2, 4]])
    for x in 1j * np.array([[0, 1], [1, 0]]), a @ b, np.tril(a), penalised:
        with pytest.raises(LinAlgError, match=r"not Hermitian.*spectral\.apply.*lower=True"):
            spectral.exp(move(x, place))
        assert np.isnan(host(spectral.sqrt(move(x, place), check=False))).all()
    for lower, x in (True, np.tril(a)), (False, np.triu(a)):
        x = np.where(x == 0, np.nan, x)
        assert (
            relative_error(host(spectral.sqrt(move(x, place), lower=lower)), spectral.sqrt(a))
            < 1e-14
        )


def test_rounding_alone_refuses_no_matrix(place):
    rng = np.random.default_rng(0)
    x, links = rng.standard_normal((50, 3), "float32"), np.triu(rng.random((50, 50)) < 0.3, 1)
    squares, links = (x * x).sum(1), np.float32(links | links.T)
    inverse = np.linalg.inv(with_spectrum(np.geomspace(1, 1e-3, 50), "float32"))
    scales = links.sum(1) ** -0.5
    for a in squares[:, None] - 2 * x @ x.T + squares, scales[:, None] * links * scales, inverse:
        assert np.isfinite(host(spectral.clip(move(a, place), min=0))).all()


def test_shift_and_floor_may_be_arrays(place):
    a = np.stack([with_spectrum([-1, 2, 3], "float32", seed) for seed in range(3)])
    shifts, floors = np.array([0, 1, 2]), np.array([[0.5], [2.5]])
    found = host(spectral.log(move(a, place), shift=shifts, floor=move(floors, place)))
    assert (found.shape, found.dtype) == ((2, 3, 3, 3), a.dtype)
    for i, j in np.ndindex(2, 3):
        assert relative_error(found[i, j], spectral.log(a[j], shift=j, floor=floors[i, 0])) < 1e-5


def test_rtol_gives_a_pseudo_inverse(place):
    a = with_spectrum([-3, -1e-13, 0, 1e-12, 1, 2], "complex128")
    for found in (
        spectral.power(move(a, place), -1, rtol=1e-9),
        spectral.apply(lambda w: 1 / w, move(a, place), rtol=1e-9),
    ):
        assert relative_error(host(found), np.linalg.pinv(a, rtol=1e-9, hermitian=True)) < 1e-13


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_a_complex_function(place, dtype):
    h = move(with_spectrum(SPECTRUM, dtype), place)
    found = spectral.apply(lambda w: namespace(h).exp(-2j * w), h)
    assert found.dtype == np.promote_types(dtype, "complex64")
    assert relative_error(host(found), scipy.linalg.expm(-2j * host(h))) < 50 * np.finfo(dtype).eps


def test_a_projector_solves_for_its_own_vectors(solved_subsets):
    a = with_spectrum(SPECTRUM)
    found = spectral.projector(np.tril(a), (4, 5), lower=True)
    assert solved_subsets == [(4, 5)]
    assert relative_error(found, FUNCTIONS["projector"][1](a)) < 1e-14
    # What `rtol` drops depends on the largest eigenvalue of all.
    assert spectral.projector(np.diag([1, 2, 100]), (0, 1), rtol=0.015).diagonal().tolist() == [
        0,
        1,
        0,
    ]


def test_lists_integers_and_empty_batches():
    assert spectral.sqrt([[4, 0], [0, 9]]).tolist() == [[2, 0], [0, 3]]
    assert spectral.projector([[4, 0], [0, 1]], (0, 0)).tolist() == [[0, 0], [0, 1]]
    assert spectral.sqrt(np.diag([-1, 4]), floor=0).tolist() == [[0, 0], [0, 2]]
    assert spectral.apply(lambda x: x > 0, np.diag([1, -1])).tolist() == [[1, 0], [0, 0]]
    for shape in (0, 3, 3), (2, 0, 0):
        assert spectral.sqrt(np.empty(shape)).shape == shape


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda a: spectral.log(a[:1]), LinAlgError, "square"),
        (lambda a: spectral.power(a, 1j), TypeError, "p must be a real number"),
        (lambda a: spectral.log(a, shift=1j * a), TypeError, "shift must be a real number"),
        (lambda a: spectral.log([a, a], shift=[1, 2, 3]), ValueError, "do not broadcast"),
        (lambda a: spectral.log(a, rtol=-1), ValueError, "rtol must not be negative"),
        (lambda a: spectral.log(a, floor=np.nan), ValueError, "floor must be finite"),
        (lambda a: spectral.log(a, flor=1), TypeError, "flor"),
        (lambda a: spectral.clip(a, 2, 1), ValueError, "must not exceed"),
        (lambda a: spectral.projector(a, (0, 2)), ValueError, "out of bounds"),
        (lambda a: spectral.projector(a.tolist(), (0, 2)), ValueError, "out of bounds"),
        (lambda a: spectral.apply(a, np.sin), TypeError, r"apply\(f, a\)"),
        (lambda a: spectral.apply(np.sum, a), ValueError, "one value for each"),
    ],
)
def test_bad_arguments(call, error, message):
    with pytest.raises(error, match=message):
        call(np.eye(2))


@pytest.mark.parametrize(
    ("ours", "exact", "digits"),
    [
        (scalars.Sqrt(), mpmath.sqrt, 14),
        (scalars.Log(), mpmath.log, 14),
        (scalars.Exp(), mpmath.exp, 14),
        (scalars.Power(-0.25), lambda x: x**-0.25, 14),
        (scalars.Power(1e-6), lambda x: x**1e-6, 14),
        (scalars.Power(3), lambda x: x**3, 14),
        (Given(np.log, np.reciprocal), mpmath.log, 10),
        (Given(lambda x: np.log(1 + x), lambda x: 1 / (1 + x)), mpmath.log1p, 7),
    ],
)
def test_divided_differences_do_not_cancel(ours, exact, digits):
    x = np.sort(np.outer([1e-12, 0.7, 30], 1 + np.logspace(-16, 0, 9)).ravel())
    algebra = Algebra(np, None, np.asarray)
    with mpmath.workdps(60):
        points = list(map(mpmath.mpf, x))
        values = {s: exact(s) for s in points}
        expected = [
            [(values[s] - values[t]) / (s - t) if s != t else mpmath.diff(exact, s) for s in points]
            for t in points
        ]
    found = ours.differences(algebra, x, x.dtype)
    np.testing.assert_allclose(found, np.array(expected, float), rtol=10.0**-digits, atol=0)
