import numpy as np
import pytest

from stedc.constants import precision
from stedc.reference import matrix
from stedc.reference.checks.intermediates import run_stage
from stedc.reference.checks.judges import dense
from stedc.reference.lapack import dense as lapack
from stedc.scaling.scale import scale
from stedc.tridiag.householder import householder
from tests.support.checks import DTYPES, assert_same_bits, assert_sound, gallery

FAMILIES = ["gaussian", "eig7", "leaderboard_graded", "toeplitz", "zero"]

pytestmark = pytest.mark.parametrize("dtype", DTYPES)


def reduce(tridiagonalize, device, a):
    """(d, e, Q as explicit matrices), and the function that applies Q."""
    d, e, q = run_stage(tridiagonalize, device, a)
    identity = np.broadcast_to(np.eye(a.shape[1], dtype=d.dtype), a.shape)
    return (d, e, run_stage(q.apply, device, identity)), lambda z: run_stage(q.apply, device, z)


def assert_reduces(stages, a):
    ours, _ = reduce(stages.tridiagonalize, stages.device, a)
    theirs, _ = reduce(lapack.tridiagonalize, "cpu", a)
    assert [(x.shape, x.dtype) for x in ours] == [(x.shape, x.dtype) for x in theirs]
    assert_sound(dense.tridiagonalize(a, *ours), dense.tridiagonalize(a, *theirs))
    return ours, theirs


@pytest.mark.parametrize("n", [1, 2, 3, 33, 34, 99])
def test_reduction_beside_sytrd(stages, dtype, n):
    assert_reduces(stages, scale(gallery(n, dtype, FAMILIES), True).a)


def test_the_tridiagonal_matrix_is_lapacks_up_to_signs(stages, dtype):
    ours, theirs = assert_reduces(
        stages, scale(matrix("gaussian", 8, batch=2, dtype=dtype), True).a
    )
    # T is unique, but not well conditioned.
    tolerance = 1000 * np.finfo(dtype).eps * 2 ** precision(np.dtype(dtype)).reduction_exponent
    np.testing.assert_allclose(ours[0], theirs[0], rtol=0, atol=tolerance)
    np.testing.assert_allclose(abs(ours[1]), abs(theirs[1]), rtol=0, atol=tolerance)


def test_without_vectors_there_is_no_q(stages, dtype):
    a = scale(matrix("gaussian", 40, batch=2, dtype=dtype), True).a
    whole, bare = (run_stage(stages.tridiagonalize, stages.device, a, x) for x in (True, False))
    assert bare.q is None
    assert_same_bits(bare.d, whole.d)
    assert_same_bits(bare.e, whole.e)


def test_reflectors_with_tau_zero_among_others(stages, dtype):
    a = scale(matrix("gaussian", 40, batch=1, dtype=dtype), True).a
    block = np.repeat(np.arange(5), [1, 9, 1, 1, 28])
    a *= block == block[:, None]
    (_, e, _), _ = assert_reduces(stages, a)
    assert np.flatnonzero(e == 0).tolist() == [0, 9, 10, 11]


def test_columns_whose_squares_underflow(stages, dtype):
    a = scale(matrix("gaussian", 12, batch=3, dtype=dtype), True).a
    tiny = np.finfo(dtype).tiny ** np.array([0.5, 0.55, 1], a.real.dtype)[:, None]
    a[:, 0, 1:] *= tiny
    a[:, 1:, 0] *= tiny
    assert_reduces(stages, a)


@pytest.mark.parametrize(("n", "columns"), [(1, 1), (2, 2), (35, 1), (35, 35), (99, 7)])
def test_back_transformation_beside_ormtr(stages, dtype, n, columns):
    a = scale(gallery(n, dtype, ["gaussian", "identity"]), True).a
    z = np.linalg.qr(np.random.default_rng(0).standard_normal((2, n, columns)))[0]
    z, errors = z.astype(a.real.dtype), []
    for tridiagonalize, device in (
        (stages.tridiagonalize, stages.device),
        (lapack.tridiagonalize, "cpu"),
    ):
        (_, _, q), apply = reduce(tridiagonalize, device, a)
        product = apply(z)
        assert (product.shape, product.dtype) == (z.shape, a.dtype)
        errors.append(dense.back_transform(q, z, product))
    assert_sound(*errors)


def test_householder(dtype):
    x = matrix("uniform", 5, dtype=dtype)[1:]
    x[0] = [-0.5, 0, 0, 0, 0]
    v, tau, beta = householder(x)
    reflected = x - (tau.conj() * np.vecdot(v, x))[:, None] * v
    np.testing.assert_allclose(
        reflected, np.outer(beta, np.eye(5)[0]), atol=10 * np.finfo(dtype).eps
    )
    assert (tau == 0).tolist() == [True, False, False, False]
