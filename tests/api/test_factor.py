import pickle

import numpy as np
import pytest
import scipy.linalg

import stedc
from stedc import factor, sygvd
from stedc.arrays import move
from stedc.kernels.launch import batching
from stedc.reference import ratios
from stedc.reference.checks.judges.errors import hermitian
from tests.support.checks import DTYPES, assert_same_bits, assert_same_solution, host
from tests.support.pencils import (
    cantilever,
    definite,
    gaussian,
    indefinite,
    one_triangle,
    operator_in,
)


def dependent(n, dtype, ranks, smallest=1e-3):
    """For each rank, eigenvalues from 1 down to `smallest`, and the rest at 1e-3 of that."""
    q = np.linalg.qr(ratios.widen(gaussian((len(ranks), n, n), dtype, seed=n))).Q
    w = [np.r_[np.geomspace(1, smallest, r), np.full(n - r, smallest * 1e-3)] for r in ranks]
    return hermitian(q * np.array(w)[:, None] @ q.mT.conj()).astype(dtype)


def canonical(a, b, rank, seed):
    """As a chemist would, with SciPy, and the basis functions in a random order."""
    order = np.random.default_rng(seed).permutation(len(a))
    s, q = scipy.linalg.eigh(b[order][:, order], driver="evd")
    x = q[np.argsort(order), len(s) - rank :] / np.sqrt(s[len(s) - rank :])
    w, y = scipy.linalg.eigh(x.conj().T @ a @ x, driver="evd")
    return w, x @ y


def errors(a, b, w, v):
    """Within the span of v: how far A is from diagonal, and B from I. Then the span itself."""
    a, b, v, rank = *map(ratios.widen, (a, b, v)), len(w)
    dropped = np.linalg.eigh(b)[1][:, : len(b) - rank]
    return np.array(
        [
            abs(v.conj().T @ a @ v - np.diag(w)).max() / abs(w).max(),
            abs(v.conj().T @ b @ v - np.eye(rank)).max(),
            abs(dropped.conj().T @ v).max(initial=0) / abs(v).max(),
        ]
    )


def assert_canonical(a, b, w, v, rank):
    assert (w[rank:] == np.inf).all() and not v[:, rank:].any()
    assert (w[:-1] <= w[1:]).all() and (v[0] == abs(v[0])).all()
    theirs = np.max([errors(a, b, *canonical(a, b, rank, seed)) for seed in range(16)], axis=0)
    floor = len(a) * np.finfo(a.dtype).eps
    assert (errors(a, b, w[:rank], v[:, :rank]) <= 10 * np.maximum(theirs, floor)).all()


@pytest.mark.parametrize("type", [1, 2, 3])
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("n", [1, 7, 40])
@pytest.mark.parametrize("lower", [True, False])
@pytest.mark.sampled(every=59)
def test_a_factor_gives_the_bits_of_the_matrix(device, n, dtype, type, lower):
    a, b = (one_triangle(x, lower) for x in (indefinite(n, dtype), definite(n, dtype) * 1e5))
    factored = factor(move(b, device), lower=lower, device=device).check()
    assert_same_bits(factored.rank, np.int32([n, n]))
    for more in {}, {"vectors": False}, {"subset_by_index": (0, n // 2)}:
        options = {"type": type, "lower": lower, "device": device, **more}
        assert_same_solution(sygvd(a, factored, **options), sygvd(a, b, **options))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("n", [2, 9, 24, 30, 70])
@pytest.mark.sampled(every=21)
def test_dependent_directions_are_dropped(device, n, dtype):
    ranks = [n, n - 1, n // 2]
    a = operator_in(b := dependent(n, dtype, ranks))
    factored = factor(one_triangle(b, False), rcond=1e-4, lower=False, device=device)
    assert_same_bits(factored.rank, np.int32(ranks))
    w, v, _ = sygvd(one_triangle(a, True), factored, device=device).check()
    for case in zip(a, b, w, v, ranks, strict=True):
        assert_canonical(*case)

    low, tolerance = n // 3, 10 * n * np.finfo(dtype).eps * abs(w[w < np.inf]).max()
    part = sygvd(a, factored, subset_by_index=(low, n - 1), device=device).check()
    np.testing.assert_allclose(part.w, w[:, low:], rtol=0, atol=tolerance)
    assert (part.v.any(axis=1) == (part.w < np.inf)).all()
    np.testing.assert_allclose(
        stedc.eigvalsh(a, factored, device=device), w, rtol=0, atol=tolerance
    )


@pytest.mark.parametrize("route", ["cpu-two_stage", "cuda-two_stage", "cuda-panel"], indirect=True)
@pytest.mark.sampled(every=2)
def test_dropped_directions_stay_apart_in_every_reduction(route):
    b = dependent(route.n, "float64", [20], 1e-7)
    (a,), (b,) = operator_in(b), b
    w, v, _ = sygvd(a, factor(b, rcond=1e-8), stages=route.stages).check()
    assert_canonical(a, b, w, v, 20)


@pytest.mark.parametrize(("of_a", "of_b"), [(0, -101), (100, 120), (-100, -120), (114, 0)])
def test_powers_of_two_change_no_digit(device, of_a, of_b):
    a = operator_in(b := dependent(9, "float32", [9, 4], 0.5)) / 4
    w, v, _ = sygvd(a, factor(b, rcond=0.01, device=device), device=device)
    scaled = factor(np.ldexp(b, of_b), rcond=0.01, device=device)
    found = sygvd(np.ldexp(a, of_a), scaled, device=device).check()
    np.testing.assert_allclose(found.w, np.ldexp(w, of_a - of_b), rtol=1e-4)
    np.testing.assert_allclose(found.v * 2 ** (of_b / 2), v, atol=1e-4)


def test_dropped_pairs_do_not_overflow(device):
    a, b = np.diag(np.float32([3e38, 0])), factor(np.diag(np.float32([1, 0])), rcond=0)
    assert_same_bits(sygvd(a, b, device=device).check().w, np.float32([3e38, np.inf]))


def test_nothing_is_dropped_unless_asked(device):
    b = np.diag([1, 1e-300, 0])
    assert factor(b[:2, :2], device=device).rank == 2
    assert factor(b[:2, :2], rcond=1e-300, device=device).rank == 1
    with pytest.raises(np.linalg.LinAlgError, match=r"not positive definite.* order 3"):
        factor(b, device=device).check()


@pytest.mark.parametrize("rcond", [0, 1e-8])
def test_an_rcond_below_rounding_keeps_no_noise(device, rcond):
    x = gaussian((5, 40, 30), "float32")
    assert factor(x @ x.mT, rcond=rcond, device=device).check().rank.tolist() == [30] * 5


MASSLESS = {
    "a spring": (np.array([[2.0, -1], [-1, 1]]), np.diag([1.0, 0])),
    "a cantilever": cantilever(10),
    "a fine cantilever": cantilever(30),
    "slight inertia": cantilever(10, 1e-11),
    "a multiplier": (np.array([[2, 0, 1e-2], [0, 3, 1e-2], [1e-2, 1e-2, 0]]), np.diag([1.0, 1, 0])),
}


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize("rcond", [0, 1e-8, 1e-3])
@pytest.mark.parametrize("case", MASSLESS)
def test_rcond_refuses_to_drop_what_is_massless(device, case, rcond, dtype):
    a, b = (x.astype(dtype) for x in MASSLESS[case])
    factored = factor(b, rcond=max(rcond, 1e-8 * (case == "slight inertia")), device=device).check()
    w, _, info = solution = sygvd(a, factored, device=device)
    assert info == -6 and np.isnan(w).all()
    with pytest.raises(np.linalg.LinAlgError, match=r"massless.* sigma"):
        solution.check()


def test_a_range_of_values_holds_no_dropped_pair(device):
    factored = factor(np.array([np.diag([1, 0, 0]), np.diag([1, 1, 0])]), rcond=0.5, device=device)
    a = np.array([np.diag([1.0, 0, 0]), np.diag([1, 2, 0])])
    w = stedc.eigvalsh(a, factored, subset_by_value=(0, np.inf), device=device)
    np.testing.assert_allclose(w, [[1, np.inf], [1, 2]], rtol=1e-15)


@pytest.mark.parametrize("rcond", [None, 1e-3])
def test_each_failure_stays_with_its_matrix(device, rcond):
    diagonals = [1, 2], [1, np.nan], [1, -0.01], [-1, -2], [1, -1e-4], [0, 0], [1, 2], [1, 2]
    a, b = np.tile(np.eye(2), (8, 1, 1)), np.array([np.diag(x) for x in diagonals])
    a[4, 1, 1], a[5], a[6, 1, 0], a[7, 0, 1] = 1e-4, 0, np.inf, 1
    factored = factor(b, rcond=rcond, device=device)
    info = [0, -1, 2, 2, 0, 0] if rcond else [0, -1, 2, 1, 2, 1]
    assert factored.info.tolist() == [*info, 0, 0]
    assert factored.rank.tolist() == [2, 0, 0, 0, int(bool(rcond)), 0, 2, 2]
    w, v, found = sygvd(a, factored, symmetry_atol=0, device=device)
    assert found.tolist() == [*info, -1, -2]
    assert np.isnan(w[found != 0]).all() and np.isnan(v[found != 0]).all()
    np.testing.assert_allclose(w[0], [0.5, 1], rtol=1e-15)
    if rcond:
        np.testing.assert_allclose(w[4:6], [[1, np.inf], [np.inf, np.inf]], rtol=1e-15)


@pytest.mark.parametrize("rcond", [None, 1e-4])
@pytest.mark.parametrize(
    ("a_batch", "b_batch"), [((3,), ()), ((), (3,)), ((2, 1), (3,)), ((2, 2), (2, 1)), ((0,), ())]
)
def test_batches_broadcast(device, a_batch, b_batch, rcond):
    count = int(np.prod(b_batch))
    a = indefinite(6, "complex128", 4)[: int(np.prod(a_batch))].reshape(*a_batch, 6, 6)
    b = dependent(6, "float64", range(3, 3 + count)).reshape(*b_batch, 6, 6)
    kept = np.linalg.eigh(dependent(6, "float64", [3]))[1][0, :, 3:]
    b = kept @ kept.T * np.arange(1, 1 + count).reshape(*b_batch, 1, 1) + 1e-6 * b
    a = kept @ kept.T @ a @ kept @ kept.T
    factored = factor(move(b, device), rcond=rcond, device=device)
    found = sygvd(move(a, device), factored, device=device).check()
    a, b = np.broadcast_arrays(a, b)
    assert factored.rank.shape == b_batch and found.v.shape == a.shape
    for i in np.ndindex(a.shape[:-2]):
        alone = sygvd(a[i], factor(b[i], rcond=rcond, device=device), device=device)
        np.testing.assert_allclose(host(found.w)[i], alone.w, rtol=1e-9)


@pytest.mark.parametrize("rcond", [None, 1e-4])
@pytest.mark.parametrize("count", [1, 3])
def test_a_cuda_batch_in_chunks(cuda, monkeypatch, rcond, count):
    a = operator_in(b := dependent(9, "float64", [4, 9, 6][:count]), batch=3)
    expected = sygvd(a, factor(b, rcond=rcond, device=cuda), device=cuda).check()
    monkeypatch.setattr(batching, "schedule", batching.schedule.__wrapped__)
    monkeypatch.setattr(batching, "WORKSPACE_ALLOWANCE", 0)
    monkeypatch.setattr(batching, "WORKSPACE_FACTOR", 0)
    found = sygvd(a, factor(b, rcond=rcond, device=cuda), device=cuda)
    np.testing.assert_allclose(found.w, expected.w, rtol=1e-9)


@pytest.mark.parametrize("rcond", [None, 1e-4])
def test_a_factor_outlives_its_matrix_and_its_solves(device, rcond):
    b = dependent(33, "float64", [20, 30])
    a, b = move(operator_in(b), device), move(b, device)
    factored = factor(b, rcond=rcond, device=device)
    expected = sygvd(a, factored, device=device).check()
    b[...] = np.nan
    for each in factored, factored, pickle.loads(pickle.dumps(factored)):
        found = sygvd(a.copy(), each, overwrite_a=True, overwrite_b=True, device=device)
        assert_same_solution(found, expected)


@pytest.mark.parametrize("rcond", [None, 1e-4])
def test_tensors(torch, place, rcond):
    a = operator_in(b := dependent(5, "float64", [3, 4]))
    expected = sygvd(a, factor(b, rcond=rcond, device=place), device=place)
    factored = factor(torch.tensor(b, device=place), rcond=rcond).check()
    assert factored.rank.device.type == place
    assert factored.rank.tolist() == ([3, 4] if rcond else [5, 5])
    for w in (
        sygvd(torch.tensor(a, device=place), factored, overwrite_b=True).w,
        stedc.eigh(torch.tensor(a, device=place), b=factored)[0],
    ):
        assert_same_bits(w.cpu().numpy(), expected.w)


def test_empty_matrices_and_batches():
    assert factor(np.zeros((0, 3, 3)), rcond=0.1).rank.shape == (0,)
    assert sygvd(np.zeros((2, 0, 0)), factor(np.zeros((0, 0))).check()).w.shape == (2, 0)


@pytest.mark.parametrize("rcond", [-1e-9, 1, np.nan, True, "1e-8", 1j])
def test_a_bad_rcond(rcond):
    with pytest.raises(ValueError, match="rcond must be"):
        factor(np.eye(2), rcond=rcond)


def test_what_a_factor_cannot_serve():
    a = np.eye(3)
    with pytest.raises(ValueError, match="same order"):
        sygvd(a, factor(np.eye(2)))
    with pytest.raises(ValueError, match="type 1 only"):
        sygvd(a, factor(a, rcond=0), type=2)
    with pytest.raises(TypeError, match="factored in float32"):
        stedc.eigh(a, factor(np.float32(a)))
    with pytest.raises(TypeError, match="a factor is no array"):
        stedc.posv(a, factor(a))
