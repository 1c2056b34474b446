from dataclasses import replace

import numpy as np
import pytest
import scipy.linalg

from stedc import syevd, sygvd
from stedc.arrays import move
from stedc.reference import ratios
from tests.support import data
from tests.support.checks import (
    DTYPES,
    assert_ratios,
    assert_same_solution,
    assert_spectrum,
    host,
)
from tests.support.pencils import SHAPES, assert_pencil, definite, indefinite, one_triangle

types = pytest.mark.parametrize("type", [1, 2, 3])


def solve(device, a, b, **options):
    found = sygvd(move(a, device), move(b, device), device=device, **options)
    return found._make(map(host, found))


@types
@pytest.mark.parametrize(("n", "dtype"), SHAPES)
def test_the_contract(device, n, dtype, type):
    batch = 2 if n < 70 else 1
    a, b = indefinite(n, dtype, batch), definite(n, dtype, batch)
    w, v, info = solve(device, a, b, type=type)
    assert info.dtype == np.int32 and not info.any()
    assert_pencil(a, b, w, v, type)


@types
@pytest.mark.parametrize(("dtype", "condition"), [("float32", 1e5), ("complex128", 1e13)])
def test_a_nearly_singular_b(device, dtype, condition, type):
    a, b = indefinite(33, dtype), definite(33, dtype, condition=condition)
    assert_pencil(a, b, *solve(device, a, b, type=type)[:2], type)


@types
def test_values_alone_and_subsets(device, type):
    a, b = indefinite(33, "complex128"), definite(33, "complex128", condition=4)
    expected = scipy.linalg.eigvalsh(a, b, type=type)
    w, v, _ = solve(device, a, b, type=type, vectors=False)
    assert v is None
    assert_spectrum(w, expected)

    w, v, _ = solve(device, a, b, type=type, subset_by_index=(3, 9))
    assert v.shape == (2, 33, 7)
    whole = np.concatenate([expected[:, :3], w, expected[:, 10:]], axis=1)
    assert_spectrum(whole, expected)
    assert_ratios(residual=ratios.pencil_residual(a, b, w, v, type))
    gram = v.mT.conj() @ (np.linalg.solve(b, v) if type == 3 else b @ v)
    assert ratios.norm(gram - np.eye(7)).max() <= ratios.LIMIT * 33 * np.finfo(float).eps


@pytest.mark.parametrize("n", [5, 33])
@pytest.mark.parametrize(
    ("a_batch", "b_batch"), [((3,), ()), ((), (3,)), ((2, 1), (3,)), ((2, 2), (1, 1)), ((), ())]
)
def test_batches_broadcast(device, n, a_batch, b_batch):
    a = indefinite(n, batch=int(np.prod(a_batch))).reshape(*a_batch, n, n)
    b = definite(n, batch=int(np.prod(b_batch))).reshape(*b_batch, n, n)
    w, v, info = solve(device, a, b)
    assert info.shape == np.broadcast_shapes(a_batch, b_batch)
    assert_pencil(*np.broadcast_arrays(a, b), w, v)


@pytest.mark.parametrize("expanded", [False, True])
def test_one_b_is_factored_once_and_left_unchanged(stages, expanded):
    a, b, batches = indefinite(5, batch=6).reshape(2, 3, 5, 5), definite(5, "float32", 1)[0], []

    def cholesky(scaled):
        batches.append(len(scaled))
        return stages.cholesky(scaled)

    given = np.broadcast_to(b.copy(), a.shape) if expanded else b.copy()
    w, v, _ = sygvd(a, given, overwrite_b=True, stages=replace(stages, cholesky=cholesky))
    assert batches == [1] and (given == b).all()
    assert_pencil(a, b.astype(float), w, v)


@pytest.mark.parametrize("lower", [True, False])
def test_one_triangle_is_read_at_any_strides_and_left_unchanged(device, lower):
    a, b = indefinite(33, "complex64"), definite(33, "complex64")
    stored = [
        np.asfortranarray(one_triangle(x + 3j * np.eye(33, dtype="f"), lower)) for x in (a, b)
    ]
    given = [move(x.copy("F"), device) for x in stored]
    expected = solve(device, a, b, lower=lower)
    assert_same_solution(sygvd(*given, lower=lower, device=device), expected)
    assert_same_solution(given, stored)


@pytest.mark.parametrize("n", [5, 70])
def test_overwriting_changes_no_result(device, n):
    a, b = indefinite(n, batch=1), definite(n, batch=1)
    options = {"overwrite_a": True, "overwrite_b": True, "symmetry_atol": 0}
    assert_same_solution(solve(device, a.copy(), b.copy(), **options), solve(device, a, b))


def test_one_array_as_both_a_and_b_is_not_overwritten(device):
    b = 8 * definite(5)
    given = move(b.copy(), device)
    found = sygvd(given, given, overwrite_a=True, overwrite_b=True, device=device)
    assert_same_solution(found, solve(device, b, b))


@pytest.mark.parametrize("n", [5, 33])
def test_bad_matrices_fail_alone(device, n):
    a, b = indefinite(n, batch=5), definite(n, batch=5)
    healthy = solve(device, a, b)
    b[1, 2, 2], a[2, 3, 1], b[3, 4, 0] = -1, np.nan, np.inf
    found = solve(device, a, b)
    assert found.info.tolist() == [0, 3, -1, -1, 0]
    assert np.isnan(found.w[1:4]).all() and np.isnan(found.v[1:4]).all()
    assert_same_solution([x[::4] for x in found], [x[::4] for x in healthy])
    with pytest.raises(np.linalg.LinAlgError, match=r"matrix 1 .* B .* order 3 .*3 of 5"):
        found.check()


def test_one_singular_b_fails_every_a(device):
    assert solve(device, indefinite(5), np.diag([1.0, 1, 1, 0, 1])).info.tolist() == [4, 4]


@types
@pytest.mark.parametrize("dtype", DTYPES)
def test_scaling_over_the_exponent_range(device, dtype, type):
    top = np.finfo(dtype).maxexp - 20
    powers = np.array([(top, top - 1), (-top, 1 - top), (top, 0), (0, top), (-top, 1), (1, -top)])
    powers[:, 0] *= 1 if type == 1 else -1
    a, b = indefinite(5, dtype, 6), definite(5, dtype, 6)
    big_a, big_b = (2.0 ** powers.T[:, :, None, None] * [a, b]).astype(dtype)
    w, v, info = solve(device, big_a, big_b, type=type)
    assert not info.any()
    w_power = powers[:, 0] + (-1 if type == 1 else 1) * powers[:, 1]
    v_power = powers[:, 1, None, None] / (2 if type == 3 else -2)
    assert_pencil(a, b, np.ldexp(w, -w_power[:, None]), (v / 2.0**v_power).astype(dtype), type)


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_overflow_is_reported(device, dtype):
    huge, tiny = np.finfo(dtype).max / 4, np.finfo(dtype).tiny
    a = np.array([np.diag([huge, 1]), np.eye(2), np.eye(2)], dtype)
    b = np.array([np.eye(2) / 64, np.diag([1, tiny / 64]), np.eye(2)], dtype)
    found = solve(device, a, b)
    assert found.info[0] == -3 and found.info[2] == 0
    assert found.info[1] in (-3, 2)  # a device may flush the subnormal pivot
    assert np.isnan(found.w[:2]).all() and np.isnan(found.v[:2]).all()


def test_symmetry_tolerances(device):
    a, b = indefinite(5, batch=5), definite(5, batch=5)
    healthy = solve(device, a, b)
    a[0, 0, 4] += 1e-9
    a[1, 0, 4] += 1e-3
    b[2, 1, 2] += 1e-3
    a[3, 0, 1] = np.nan
    assert_same_solution(solve(device, a, b), healthy)
    for tolerance in {"symmetry_atol": 1e-6}, {"symmetry_rtol": 1e-6}:
        found = solve(device, a, b, **tolerance)
        assert found.info.tolist() == [0, -2, -2, -1, 0]
        assert np.isnan(found.w[1:4]).all() and np.isnan(found.v[1:4]).all()
        assert_same_solution([x[::4] for x in found], [x[::4] for x in healthy])
    assert solve(device, a[4:], b[2], symmetry_atol=0).info.tolist() == [-2]


@pytest.mark.parametrize("n", [5, 70])
def test_symmetry_tolerances_of_syevd(device, n):
    a = indefinite(n, "complex64")
    healthy = syevd(a, device=device)
    a[1, 0, -1] += 0.5j
    found = syevd(a.copy(), symmetry_rtol=1e-3, overwrite_a=True, device=device)
    assert found.info.tolist() == [0, -2]
    assert np.isnan(found.w[1]).all() and np.isnan(found.v[1]).all()
    assert_same_solution([x[0] for x in found], [x[0] for x in healthy])
    with pytest.raises(np.linalg.LinAlgError, match="matrix 1 is not Hermitian"):
        found.check()
    assert not syevd(a, vectors=False, symmetry_atol=0.6, device=device).info.any()


@pytest.mark.parametrize(("batch", "n"), [((0,), 3), ((2,), 0)])
def test_empty_inputs(device, batch, n):
    w, v, info = solve(device, np.zeros((*batch, n, n), "f"), np.eye(n, dtype="D"))
    assert (w.shape, v.shape, info.shape) == ((*batch, n), (*batch, n, n), batch)
    assert (w.dtype, v.dtype) == (np.float64, np.complex128)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"type": 4}, ValueError, "type must"),
        ({"b": np.eye(2)}, ValueError, "same order"),
        ({"b": np.ones((3, 2))}, np.linalg.LinAlgError, "square"),
        ({"b": np.ones((4, 3, 3))}, ValueError, "broadcast"),
        ({"b": [["x"]]}, TypeError, "dtype"),
        ({"subset_by_index": (0, 3)}, ValueError, "out of bounds"),
        ({"symmetry_atol": -1}, ValueError, "negative"),
        ({"symmetry_rtol": np.nan}, ValueError, "finite"),
    ],
)
def test_errors(arguments, error, message):
    with pytest.raises(error, match=message):
        sygvd(**{"a": np.ones((2, 3, 3)), "b": np.eye(3)} | arguments)


@pytest.mark.parametrize(
    ("names", "ends"),
    [
        (("elses_bnz30_A", "elses_bnz30_B"), (-1.12192, 2.51436)),
        (("lund_a", "lund_b"), (208.237, 2.20462e6)),
    ],
)
def test_public_pencils_give_scipys_eigenvalues(device, names, ends):
    a, b = map(data.dense, names)
    w, v, _ = solve(device, a, b).check()
    assert_pencil(a, b, w, v)
    assert_spectrum(w, scipy.linalg.eigvalsh(a, b))
    np.testing.assert_allclose(w[[0, -1]], ends, rtol=5e-6)


def test_a_public_overlap_matrix_as_b(device):
    b = data.dense("ergo_004_631G")
    a = indefinite(len(b), batch=1)[0]
    assert_pencil(a, b, *solve(device, a, b)[:2])
