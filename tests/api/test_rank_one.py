from dataclasses import replace

import numpy as np
import pytest

from stedc import eigh, eigh_rank_one, stock_stages
from stedc.arrays import device_of, move
from stedc.reference import matrix, ratios
from tests.support.checks import DTYPES, assert_contract, assert_same_bits, host


def problems(n, dtype):
    """Every kind of d with every kind of z, as a batch (4, 4) that broadcasts, and a rho each."""
    rng, real = np.random.default_rng(n), np.finfo(dtype)
    graded = 10.0 ** rng.uniform(-30, 0, (2, n))
    d = [
        rng.normal(size=n),
        rng.integers(-2, 3, n),
        graded[0],
        1 + real.eps * rng.integers(9, size=n),
    ]
    z = np.array([rng.normal(size=n), rng.integers(-1, 2, n), graded[1], np.zeros(n)])
    if np.dtype(dtype).kind == "c":
        z = z * np.exp(1j * rng.uniform(0, 7, z.shape))
    rho = rng.permutation([0, 1e-30, *np.geomspace(1e-9, 1e9, 7), *-np.geomspace(1e-9, 1e9, 7)])
    return np.array(d, real.dtype)[:, None], z.astype(dtype), rho.reshape(4, 4)


def expanded(d, z, rho):
    z = ratios.widen(z)
    term = np.asarray(rho)[..., None, None] * z[..., None] * z[..., None, :].conj()
    return d[..., None] * np.eye(d.shape[-1]) + term


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("n", [1, 2, 7, 37])
def test_any_d_z_and_rho(device, n, dtype):
    d, z, rho = problems(n, dtype)
    given = [move(x, device) for x in (d, z, rho)]
    w, v = eigh_rank_one(*given, device=device)
    assert (device_of(v), v.dtype, w.dtype) == (device_of(given[0]), dtype, d.dtype)
    assert_same_bits(eigh_rank_one(*given, eigvals_only=True, device=device), w)
    assert_same_bits(given[0], problems(n, dtype)[0])
    assert_contract(expanded(d, z, rho), host(w), host(v))
    assert (host(v)[..., 0, :] == abs(host(v)[..., 0, :])).all()


@pytest.mark.parametrize(("dtype", "power"), [("float32", 100), ("float64", 900)])
def test_scaling_by_powers_of_two_is_exact(device, dtype, power):
    d, z = np.array([[3, -1, 2], [1, 2, 2]], dtype)
    w, v = eigh_rank_one(d, z, -0.75, device=device)
    for k in -power, power:  # in which z zᴴ alone would leave the range
        found = eigh_rank_one(np.ldexp(d, k), np.ldexp(z, k), np.ldexp(-0.75, -k), device=device)
        assert_same_bits(found[0], np.ldexp(w, k))
        assert_same_bits(found[1], v)
    tiny = np.finfo(dtype).smallest_subnormal * np.array([2, 1], dtype)
    assert_same_bits(eigh_rank_one(tiny, 0 * tiny, 1, device=device)[0], tiny[::-1])
    assert eigh_rank_one(0 * tiny, tiny, 1e-300, device=device)[0].tolist() == [0, 0]
    with pytest.raises(np.linalg.LinAlgError, match="overflows"):
        eigh_rank_one(d, np.ldexp(z, power), 1e300, device=device)


@pytest.mark.parametrize(("dtype", "of_z"), [("float32", "complex64"), ("complex128", "float64")])
def test_a_known_decomposition_is_updated(device, dtype, of_z):
    a, z = matrix("leaderboard_repeated", 19, dtype=dtype), problems(19, of_z)[1]
    d, q = eigh(a)
    w, v = eigh_rank_one(d, z, -2, basis=q, device=device)
    assert_contract(a + expanded(0 * d, z, -2), w, v)


def test_lists_and_empty_input(device):
    w, v = eigh_rank_one([1, 1], [1, 1], [2, -2], device=device)
    np.testing.assert_allclose(w, [[1, 5], [-3, 1]])
    w, v = eigh_rank_one(np.ones((0, 3), "f"), np.ones(3, "F"), 1, device=device)
    assert (w.shape, w.dtype, v.shape, v.dtype) == ((0, 3), "f", (0, 3, 3), "F")
    assert eigh_rank_one([], [], 1, device=device)[1].shape == (0, 0)


def test_tensors_come_back_as_tensors(torch):
    w, v = eigh_rank_one(torch.ones(2), torch.ones(2), torch.tensor(2.0), basis=torch.eye(2))
    assert w.tolist() == pytest.approx([1, 5]) and v.dtype == torch.float32


def test_it_runs_the_given_stages(device):
    d, z, rho = problems(7, "float64")
    with pytest.raises(np.linalg.LinAlgError, match="did not converge"):
        eigh_rank_one(d, z, rho, stages=stock_stages(device, max_iterations=1))
    stock = stock_stages(device)
    checked = {x: lambda *inputs, x=x: getattr(stock, x)(*inputs) for x in ("combine", "select")}
    found = eigh_rank_one(d, z, rho, stages=replace(stock, **checked))
    assert_same_bits(found[1], eigh_rank_one(d, z, rho, device=device)[1])


@pytest.mark.parametrize(
    ("wrong", "error", "message"),
    [
        ({"d": [1j, 2]}, TypeError, "must be real"),
        ({"rho": 1j}, TypeError, "must be real"),
        ({"z": [1]}, ValueError, r"got shapes \(2,\) and \(1,\)"),
        ({"d": 1, "z": 1}, ValueError, "must both be"),
        ({"z": np.ones((2, 2)), "rho": [1, 2, 3]}, ValueError, "do not broadcast"),
        ({"z": [1, np.nan]}, ValueError, "z must not contain"),
        ({"rho": np.inf}, ValueError, "rho must not contain"),
        ({"basis": np.eye(3, 2)}, ValueError, "basis must hold all eigenvectors"),
        ({"basis": [[1, 1], [0, 1]]}, ValueError, "basis must be unitary"),
        ({"basis": np.diag([1, 2]), "z": [1, 0]}, ValueError, "basis must be unitary"),
        ({"stages": "cpu"}, TypeError, "stages must be"),
    ],
)
def test_bad_input(wrong, error, message):
    with pytest.raises(error, match=message):
        eigh_rank_one(**{"d": [1, 2], "z": [1, 1], "rho": 1} | wrong)
