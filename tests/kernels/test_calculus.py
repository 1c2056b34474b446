"""The kernels of first derivatives and matrix functions, beside their twins on the same pairs."""

from dataclasses import replace
from math import inf

import numpy as np
import pytest

from stedc.arrays import move, real_dtype
from stedc.calculus import scalars
from stedc.calculus.algebra import Algebra
from stedc.calculus.eigenpairs import Eigenpairs
from stedc.calculus.matrix_function import Linearized, MatrixFunction, compose
from stedc.constants import OUTSIDE_DOMAIN
from stedc.gpu import runtime
from stedc.kernels.calculus import eigenpairs, large_eigenpairs, large_function, small_function
from stedc.kernels.tuning import forcing
from stedc.kernels.tuning.h100 import H100
from stedc.reference import ratios
from tests.support.checks import DTYPES, host

NUMPY = Algebra(
    xp=np,
    solve=None,
    widen=ratios.widen,
    diagonal_matrix=lambda x: x[..., None] * np.eye(x.shape[-1]),
)
FUNCTIONS = [
    scalars.Sqrt(),
    scalars.Log(),
    scalars.Exp(),
    *map(scalars.Power, (-1.0, -0.25, 0.0, 0.5, 1.0, 2.0, 3.0)),
    scalars.Clip(1.0, 2.0),
    scalars.Clip(-inf, 0.0),
    scalars.Indicator(1, 3),
]
each_size = pytest.mark.parametrize(
    "kernels", [small_function, large_function], ids=["small", "large"]
)


def gaussian(shape, dtype, seed=0):
    x, y = np.random.default_rng(seed).standard_normal((2, *shape))
    return (x + 1j * y if np.dtype(dtype).kind == "c" else x).astype(dtype)


def pairs_with(w, dtype):
    """The vectors' first entries are positive, as a solve leaves them."""
    w = np.array(w, real_dtype(np.dtype(dtype)))
    v = np.linalg.qr(gaussian((*w.shape, w.shape[-1]), dtype, seed=1))[0]
    first = v[..., :1, :]
    v = v * (first.conj() / abs(first))
    v[..., 0, :] = abs(first[..., 0, :])
    return w, v


def assert_as_twin(found, expected, kernels=small_function):
    """Each matrix is NaN where the twin is not finite, and otherwise the same to rounding."""
    found, n = host(found), expected.shape[-1]
    failed = ~np.isfinite(expected).all((-2, -1))
    assert np.isnan(found[failed]).all()
    found, expected, limits = found[~failed], expected[~failed], np.finfo(found.dtype)
    assert (found == found.conj().mT).all()
    errors, sizes = (abs(x).max((-2, -1)) for x in (found - expected, expected))
    rounding = 2 * limits.eps + 10 * n * np.finfo(float).eps
    steps = 2
    if kernels is large_function:  # whose four products each round in the matrices' own precision
        rounding, steps = rounding + 4 * n**0.5 * limits.eps, 2 * n
    assert (errors <= rounding * sizes + steps * limits.smallest_subnormal).all(), errors / sizes


def assert_gradient_as_twin(device, w, v, grad_w, grad_v):
    given = [x if x is None else move(x, device) for x in (w, v, grad_w, grad_v)]
    expected, _ = Eigenpairs.of(NUMPY, w, v, 1, False).gradients(grad_w, grad_v, False)
    for kernels in [large_eigenpairs] + [eigenpairs] * (w.shape[1] <= 32):
        assert_as_twin(kernels.gradient(*given).a, expected)
    return expected


def assert_function_as_twin(device, w, v, function, kernels=small_function, **tuning):
    """Returns the status."""
    # A Hermitian part that is small by chance would leave the errors nothing to be relative to.
    grad = gaussian(v.shape, v.dtype) + 5 * np.eye(w.shape[1], dtype=v.dtype)
    info = -np.isnan(w[:, 0]).astype(np.int32)
    with np.errstate(all="ignore"):
        a = (v * w[:, None]) @ v.conj().mT
        highest = function.highest(NUMPY, a, v) if function.weighs_negatives() else None
        mapped = function.of_spectrum(NUMPY, w, highest, differentiable=True)
        linearized = Linearized.of(NUMPY, w, v, mapped.differences, False, again=False)
        expected = compose(NUMPY, v, mapped.values), linearized.gradients(grad, True, False)[0]
        rounded = expected[1].astype(v.dtype)
    first = np.where(mapped.failed.any(1), w[range(len(w)), mapped.failed.argmax(1)], 0)
    a, w, v, grad = (move(x, device) for x in (a, w, v, grad))
    result, status, eigenvalue, most = kernels.compose(
        a, w, v, move(info, device), function, **tuning
    )
    assert_as_twin(result, expected[0], kernels)
    assert (host(status) == np.where(info, info, OUTSIDE_DOMAIN * mapped.failed.any(1))).all()
    assert (host(eigenvalue) == first)[info == 0].all()
    found = host(kernels.gradient(w, v, most, grad, function, **tuning).a)
    overflows = np.isfinite(expected[1]).all((1, 2)) & ~np.isfinite(rounded).all((1, 2))
    overflows |= np.isinf(mapped.differences).any((1, 2))
    assert not np.isfinite(found[overflows]).all((1, 2)).any()
    assert_as_twin(found[~overflows], expected[1][~overflows], kernels)
    return host(status)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.sampled(every=7)
def test_every_layout_of_the_threads(cuda, either_order, dtype):
    function = MatrixFunction(scalars.Exp())
    for batch, n in (257, 1), (30, 3), (3, 11), (2, 20), (1, 32):
        w, v = pairs_with(np.sort(gaussian((batch, n), float)), dtype)
        assert_gradient_as_twin(cuda, w, v, gaussian(w.shape, w.dtype), gaussian(v.shape, dtype))
        assert not assert_function_as_twin(cuda, w, v, function).any()


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("n", [33, 70])
@pytest.mark.sampled(every=5)
def test_the_gradient_of_large_eigenproblems(cuda, n, dtype):
    w, v = pairs_with(np.sort(gaussian((3, n), float)), dtype)
    grad_w, grad_v = gaussian(w.shape, w.dtype), gaussian(v.shape, dtype)
    for given in (grad_w, grad_v), (grad_w, None), (None, grad_v):
        assert np.isfinite(assert_gradient_as_twin(cuda, w, v, *given)).all()


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.sampled(every=3)
def test_the_rule_for_close_eigenvalues(cuda, dtype):
    """With V = I the numerators are exact, and lie on either side of the noise."""
    eps, rows, numerators = float(np.finfo(dtype).eps), [], []
    for numerator in 3 * eps, 5 * eps, 1:
        tied_or_not = [[1, 1 + gap * eps, 1.5] for gap in (0, 16, 17)]
        close_or_not = [[0, gap * eps, 1] for gap in (1e-3, 29, 30)]  # 16 + 8 √3 is 29.9
        rows += [*tied_or_not, *close_or_not]
        numerators += [numerator] * 6
    w, _ = pairs_with(rows, dtype)
    v = np.tile(np.eye(3, dtype=dtype), (len(w), 1, 1))
    grad_v = v.copy()
    grad_v[:, 0, 1] = np.array(numerators) * (0.6 + 0.8j if v.dtype.kind == "c" else 1)
    found = assert_gradient_as_twin(cuda, w, v, None, grad_v)[:, 0, 1]
    assert np.isnan(found).tolist() == [False] * 12 + [True] * 2 + [False] * 4
    kept = abs(found) > 0
    assert kept.reshape(3, 6).tolist() == [[0, 0, 0, 0, 0, 1], *[[0, 0, 1, 1, 1, 1]] * 2]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.sampled(every=3)
def test_gradients_that_are_absent_and_matrices_that_have_failed(cuda, dtype):
    w, v = pairs_with([[1, 1, 1, 5], [0, 0, 0, 0], [np.nan] * 4, [-3, -2, 1, 1]], dtype)
    v[2], grad_w, grad_v = np.nan, gaussian(w.shape, w.dtype), gaussian(v.shape, dtype)
    for given in (grad_w, grad_v), (grad_w, None), (None, grad_v):
        expected = assert_gradient_as_twin(cuda, w, v, *given)
        ties = given[1] is not None  # whose vectors such a gradient tells apart
        assert np.isnan(expected).all((1, 2)).tolist() == [ties, ties, True, ties]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.sampled(every=3)
def test_which_losses_have_a_gradient_in_a_cluster(cuda, dtype):
    eps = np.finfo(dtype).eps
    w, v = pairs_with([[1, 1, 5], [-eps, eps, 1]], dtype)
    h = np.diag([1, 2, 4]).astype(dtype)
    for columns, grad_w, defined in [
        ([1, 1, 0], None, True),
        ([0, 0, 1], [1, 1, 2], True),
        ([1, 1, 0], [1, 1, 2], False),
        ([0, 0, 0], [0, 0, 0], False),
    ]:
        grad_w = grad_w and np.tile(grad_w, (2, 1)).astype(w.dtype)
        expected = assert_gradient_as_twin(cuda, w, v, grad_w, h @ v * np.array(columns, dtype))
        assert (np.isfinite(expected) == defined).all()


@pytest.mark.parametrize("dtype", DTYPES)
@each_size
@pytest.mark.sampled(every=5)
def test_every_function_in_and_out_of_its_domain(cuda, dtype, kernels):
    eps, limits = np.finfo(dtype).eps, np.finfo(dtype)
    spectra = [
        [0.5, 1, 1, 2],
        [1, 1 + eps, 1 + 64 * eps, 3],
        [1e-6, 1e-4, 1e-2, 1],
        [0, 0, 1, 2],
        [-2 * eps, -eps, 0.5, 1],  # within rounding of 0
        [-40 * eps, 0.25, 0.5, 1],
        [-2, -1, 1, 2],
        [0, 0, 0, 0],
        [1, 2, 3, np.log(limits.max) + 1],
        [np.nan] * 4,
    ]
    w, v = pairs_with(spectra, dtype)
    v[-1], statuses = np.nan, set()
    for f in FUNCTIONS:
        for shift, floor in (0.0, -inf), (float(eps) / 2, -inf), (-0.5, 0.75), (0.0, -1.5):
            function = MatrixFunction(
                f, shift, floor, lower=(None, True, False)[FUNCTIONS.index(f) % 3], eps=float(eps)
            )
            statuses |= set(assert_function_as_twin(cuda, w, v, function, kernels).tolist())
    assert statuses == {0, -1, OUTSIDE_DOMAIN}


@each_size
def test_subnormal_numbers_are_kept(cuda, kernels):
    w, v = pairs_with([[1e-44, 3e-42, 1e-39]], "float32")
    for f in scalars.Sqrt(), scalars.Clip(-inf, inf):
        function = MatrixFunction(f)
        assert not assert_function_as_twin(cuda, w, v, function, kernels).any()
    assert_gradient_as_twin(cuda, w, v, -w, None)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.sampled(every=7)
def test_large_matrices_in_partly_filled_tiles(cuda, either_order, dtype):
    """Most eigenvalues are negative by rounding, and the second matrix has one that is more so."""
    eps = float(np.finfo(dtype).eps)
    spectrum = np.r_[np.linspace(-eps, 0, 66) / 16, 1, 1, 2, 2 + 4 * eps, 3]
    w, v = pairs_with([spectrum, np.r_[-1e-3, spectrum[1:]]], dtype)
    for lower in None, False:
        function = MatrixFunction(scalars.Power(-0.5), 1e-4, lower=lower, eps=eps)
        status = assert_function_as_twin(cuda, w, v, function, large_function)
        assert status.tolist() == [0, OUTSIDE_DOMAIN]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("splits", [False, True])
@pytest.mark.sampled(every=8)
def test_hermitian_products_in_strips(cuda, launched, dtype, splits):
    card = runtime().device()._replace(multiprocessors=1)
    tuning = forcing.within(replace(H100, split_work_per_sm=0 if splits else inf), card)
    w, v = pairs_with(np.sort(gaussian((1, 131), float)), dtype)
    function = MatrixFunction(scalars.Exp())
    assert not assert_function_as_twin(cuda, w, v, function, large_function, tuning=tuning).any()
    assert launched.count("weigh_columns") == 2
    is_split = splits and w.itemsize == 4 and card.capability >= 80
    assert ("multiply_to_hermitian" in launched) == is_split


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("lower", [None, True, False])
@pytest.mark.sampled(every=5)
def test_the_most_that_a_negative_eigenvalue_could_be(cuda, dtype, lower):
    """Of a graded matrix, at both ends of the range. The triangle that is not read is NaN."""
    limits, n = np.finfo(dtype), 67
    scales, g = np.geomspace(1, 1e-3, n), gaussian((n, n), dtype)
    sizes = np.array([limits.tiny * 1e15, limits.max / 1e3])[:, None, None]
    a = (sizes * scales[:, None] * (g + g.conj().T) * scales).astype(dtype)
    (w, v), function = np.linalg.eigh(a), MatrixFunction(scalars.Sqrt(), lower=lower, eps=2.0**-7)
    expected, unit = function.highest(NUMPY, a, v), (abs(v) * (abs(a) @ abs(v))).sum(1)
    if lower is not None:
        (a.mT if lower else a)[:, np.tri(n, k=-1, dtype=bool)] = np.nan
    given = (move(x, cuda) for x in (a, w, v, np.zeros(2, np.int32)))
    found = host(large_function.compose(*given, function).highest)
    assert (w < 0).sum() > n // 2 and (abs(found - expected) <= 4 * limits.eps * unit)[w < 0].all()


@each_size
@pytest.mark.parametrize("floor", [-inf, 3.0])
def test_a_projector_that_cuts_a_tie_has_no_gradient(cuda, kernels, floor):
    eps = np.finfo("f").eps
    w, v = pairs_with([[1, 1, 1 + 16 * eps, 5], [1, 1, 1 + 17 * eps, 5], [0, 1e-20, 2e-20, 5]], "f")
    function = MatrixFunction(scalars.Indicator(0, 2), floor=floor)
    assert not assert_function_as_twin(cuda, w, v, function, kernels).any()
    differences = function.of_spectrum(NUMPY, w, None, differentiable=True).differences
    assert np.isnan(differences[0, 1, 2])
    assert differences[1:, 1, 2] == pytest.approx([-1 / (17 * eps), -1e20])
