import numpy as np
import pytest

from stedc import posv
from stedc.arrays import move
from stedc.reference.checks.judges import pencils as judges
from stedc.reference.lapack import pencils
from stedc.status import LinearSolution
from tests.support.checks import DTYPES, assert_same_bits, assert_sound, host
from tests.support.pencils import SHAPES, definite, gaussian, one_triangle


def solve(device, a, b, **options):
    found = posv(move(a, device), move(b, device), device=device, **options)
    return found._make(map(host, found))


def assert_solves(a, b, solution):
    """For flat batches, beside LAPACK."""
    assert (solution.x.shape, solution.x.dtype) == (b.shape, b.dtype)
    theirs = judges.solve_definite(a, b, pencils.solve_definite(a, b))
    assert_sound(judges.solve_definite(a, b, solution), theirs)


@pytest.mark.parametrize("k", [1, 3, 40])
@pytest.mark.parametrize(("n", "dtype"), SHAPES)
def test_the_residual_is_lapacks(device, n, dtype, k):
    a, b = definite(n, dtype, condition=1e4), gaussian((2, n, k), dtype)
    assert_solves(a, b, solve(device, a, b))


@pytest.mark.parametrize("k", [1, 5, 64, 65])
@pytest.mark.parametrize("n", [33, 64, 65, 150])
@pytest.mark.parametrize("dtype", DTYPES)
def test_one_system_is_divided_while_it_is_factored(launched, either_order, dtype, n, k):
    a, b = definite(n, dtype, 1, condition=1e4), gaussian((1, n, k), dtype)
    assert_solves(a, b, solve("cuda", a, b))
    assert sum(name.startswith("solve_") for name in launched) == 1 + (k > 64)
    a[0, -2, -2] = -1
    x, info = solve("cuda", a, b)
    assert info == n - 1 and np.isnan(x).all()


@pytest.mark.parametrize("n", [5, 33])
@pytest.mark.parametrize(
    ("a_batch", "b_batch", "columns"),
    [((), (), ()), ((5,), (), ()), ((), (3,), (2,)), ((3,), (), (2,)), ((2, 1), (3,), (1,))],
)
def test_shapes_are_numpys(device, n, a_batch, b_batch, columns):
    a = definite(n, batch=int(np.prod(a_batch))).reshape(*a_batch, n, n)
    b = gaussian((*b_batch, n, *columns), "complex64")
    (x, info), expected = solve(device, a, b), np.linalg.solve(a, b)
    assert (x.shape, x.dtype) == (expected.shape, expected.dtype)
    assert (info.shape, info.dtype) == (np.broadcast_shapes(a_batch, b_batch), np.int32)
    np.testing.assert_allclose(x, expected, rtol=0, atol=1e-13 * abs(expected).max())


@pytest.mark.parametrize("lower", [True, False])
@pytest.mark.parametrize("n", [5, 70])
def test_one_triangle_is_read_at_any_strides_and_left_unchanged(device, n, lower):
    a, b = definite(n, "complex128"), gaussian((2, n, 6), "complex128")
    stored = np.asfortranarray(one_triangle(a + 3j * np.eye(n), lower))
    given_a, given_b = move(stored.copy("F"), device), move(b.copy(), device)
    found = posv(given_a, given_b[:, ::-1, ::2], lower=lower, device=device)
    assert_same_bits(found.x, solve(device, a, b[:, ::-1, ::2].copy()).x)
    assert_same_bits(given_a, stored)
    assert_same_bits(given_b, b)


@pytest.mark.parametrize("n", [5, 33])
def test_only_the_shift_regularises(device, n):
    a, b = np.ones((2, n, n), np.float32), gaussian((2, n, 3), "float32")
    a[1] = 0
    assert solve(device, a, b).info.tolist() == [2, 1]
    assert_solves(a + np.eye(n, dtype="f") / 4, b, solve(device, a, b, diagonal_shift=0.25))
    assert solve(device, np.eye(n), b, diagonal_shift=-1).info.tolist() == [1, 1]


@pytest.mark.parametrize("n", [5, 33, 70])
def test_bad_systems_fail_alone(device, n):
    a, b = definite(n, batch=6), gaussian((6, n, 3), "float64")
    healthy = solve(device, a, b)
    a[1, -2, -2], a[2, -1, 0], b[3, -1, -1], a[3, 0, 0] = -1, np.nan, np.inf, -1
    a[4], b[4] = a[4] * 1e-200, b[4] * 1e200
    found = solve(device, a, b)
    assert found.info.tolist() == [0, n - 1, -1, -1, -3, 0]
    assert np.isnan(found.x[1:5]).all()
    assert_same_bits(found.x[::5], healthy.x[::5])
    with pytest.raises(np.linalg.LinAlgError, match=f"matrix 1 is not positive .* order {n - 1} "):
        found.check()
    with pytest.raises(np.linalg.LinAlgError, match="the matrix has a solution that overflows"):
        solve(device, a[4], b[4]).check()
    assert healthy.check() is healthy


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("n", [5, 33])
def test_scaling_over_the_exponent_range(device, n, dtype):
    top = np.finfo(dtype).maxexp - 20
    powers = np.array([(top, top - 1), (-top, 1 - top), (top, 0), (0, top), (-top, 1), (1, -top)])
    a_factor, b_factor = 2.0 ** powers.T[:, :, None, None]
    a, b = definite(n, dtype, 6), gaussian((6, n, 3), dtype)
    x, info = solve(device, (a * a_factor).astype(dtype), (b * b_factor).astype(dtype))
    assert_solves(a, b, LinearSolution((x * (a_factor / b_factor)).astype(dtype), info))


def test_a_zero_right_hand_side(device):
    x, info = solve(device, definite(5), np.zeros(5))
    assert not x.any() and not info.any()


def test_a_shift_whose_derivative_would_be_lost_is_refused(torch, jax):
    def total(shift, xp=torch):
        return posv(xp.eye(2), xp.ones(2), diagonal_shift=shift).x.sum()

    def forward():
        with torch.autograd.forward_ad.dual_level():
            total(torch.autograd.forward_ad.make_dual(one, one))

    one = torch.tensor(1.0)
    assert total(one) == pytest.approx(1)
    for differentiate in (
        lambda: total(one.clone().requires_grad_()),
        lambda: torch.func.grad(total)(one),
        lambda: torch.func.jvp(total, (one,), (one,)),
        lambda: jax.grad(total)(1.0, jax.numpy),
        forward,
    ):
        with pytest.raises(TypeError, match="neither traced nor differentiated"):
            differentiate()


def test_symmetry_tolerances(device):
    a, b = definite(5, batch=3), np.ones(5)
    a[1, 0, 4] += 1e-3
    a[2, 0, 4] = np.nan
    assert not solve(device, a, b).info.any()
    x, info = solve(device, a, b, symmetry_rtol=1e-6)
    assert info.tolist() == [0, -2, -1]
    assert np.isfinite(x[0]).all() and np.isnan(x[1:]).all()
    assert solve(device, a[1], np.ones((2, 5, 1)), symmetry_atol=0).info.tolist() == [-2, -2]


@pytest.mark.parametrize(("batch", "n", "k"), [(0, 3, 2), (2, 0, 2), (2, 3, 0)])
def test_empty_inputs(device, batch, n, k):
    x, info = solve(device, np.eye(n), np.zeros((batch, n, k)))
    assert x.shape == (batch, n, k) and info.tolist() == [0] * batch


def test_lists_of_integers(device):
    assert_same_bits(posv([[4, 0], [0, 16]], [2, 4], device=device).x, np.array([0.5, 0.25]))


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"a": np.ones((3, 2))}, np.linalg.LinAlgError, "square"),
        ({"b": 1.0}, ValueError, "b must have shape"),
        ({"b": np.ones(2)}, ValueError, "b must have shape"),
        ({"b": np.ones((2, 3))}, ValueError, "b must have shape"),
        ({"b": np.ones((4, 3, 1))}, ValueError, "broadcast"),
        ({"diagonal_shift": np.inf}, ValueError, "diagonal_shift"),
        ({"diagonal_shift": 1j}, ValueError, "diagonal_shift"),
        ({"diagonal_shift": np.ones(2)}, TypeError, "diagonal_shift must be one number"),
        ({"symmetry_atol": -1}, ValueError, "negative"),
        ({"device": "tpu"}, ValueError, "device"),
    ],
)
def test_errors(arguments, error, message):
    with pytest.raises(error, match=message):
        posv(**{"a": np.ones((2, 3, 3)), "b": np.ones(3)} | arguments)
