"""A list of mixed matrices gives what a loop gives, in few calls."""

from functools import partial

import numpy as np
import pytest

import stedc
from stedc import for_each, linalg, spectral
from stedc.arrays import find_all, move
from stedc.interop import native, stacks
from tests.support.checks import host
from tests.support.derivatives import with_spectrum


def definite(*shape, dtype="float64", seed=0):
    *batch, n = shape
    count = int(np.prod(batch))
    matrices = [with_spectrum(np.arange(1, n + 1) + i, dtype, seed + i) for i in range(count)]
    return np.array(matrices, dtype).reshape(*batch, n, n)


MIXED = [
    definite(4),
    definite(2, 3, 3),
    definite(4, dtype="complex64"),
    definite(2, 4, seed=1),
    definite(0, 3),
    definite(3, seed=7),
    definite(4, dtype="complex64", seed=2),
]


def assert_like_a_loop(found, expected, to_host=host):
    assert [type(x) for x in found] == [type(x) for x in expected]
    parts = (find_all(x, lambda y: hasattr(y, "shape")) for x in (found, expected))
    for x, y in zip(*parts, strict=True):
        x, y = to_host(x), to_host(y)
        tolerance = 200 * np.finfo(y.dtype).eps if y.dtype.kind != "i" else 0
        np.testing.assert_allclose(x, y, rtol=0, atol=tolerance, strict=True)


@pytest.mark.parametrize(
    ("function", "options"),
    [
        (linalg.eigh, {"UPLO": "U"}),
        (linalg.eigvalsh, {}),
        (stedc.syevd, {"vectors": False}),
        (stedc.eigh, {"subset_by_index": (0, 1)}),
        (spectral.power, {"p": -0.25, "shift": 1}),
        (spectral.apply, {"f": lambda x: 1 / x}),
        (partial(spectral.clip, max=2), {}),
    ],
)
def test_the_results_of_a_loop_in_order(place, function, options):
    arrays = [move(np.triu(x) if "UPLO" in options else x, place) for x in MIXED]
    expected = [function(a=x, **options) for x in arrays]
    assert_like_a_loop(for_each(function, iter(arrays), **options), expected)


def test_one_call_serves_each_order_and_dtype_within_a_bound(monkeypatch):
    def shapes():
        seen = []
        monkeypatch.setattr(
            native, "solve", lambda call, x: seen.append(x[0].shape) or solve(call, x)
        )
        for_each(linalg.eigh, MIXED)
        return sorted(seen)

    solve = native.solve
    assert shapes() == [(2, 4, 4), (3, 4, 4), (7, 3, 3)]
    monkeypatch.setattr(stacks, "STACK_BYTES", 2 * 4 * 4 * 8)
    assert shapes() == [(1, 3, 3), (2, 3, 3, 3), (2, 4, 4), (2, 4, 4), (4, 4)]


def test_pencils_factors_and_lists():
    pairs = [(x, x @ x) for x in MIXED] + [(definite(2, 3), definite(3, seed=9))] * 2
    assert_like_a_loop(for_each(stedc.sygvd, pairs), [stedc.sygvd(*x) for x in pairs])
    factored = zip(MIXED, for_each(stedc.factor, MIXED), strict=True)
    for w in for_each(stedc.eigvalsh, factored):
        np.testing.assert_allclose(w, 1, rtol=1e-6)
    found = for_each(linalg.eigvalsh, [[[2, 0], [0, 1]], ((3, 0), (0, 4))])
    assert [x.tolist() for x in found] == [[1, 2], [3, 4]] and for_each(linalg.eigh, []) == []


@pytest.mark.parametrize(
    ("function", "bad", "error", "message"),
    [
        (linalg.eigh, np.nan * MIXED[0], linalg.LinAlgError, "the matrix contains NaN"),
        (spectral.log, MIXED[3] * [[[1]], [[-1]]], linalg.LinAlgError, "matrix 1 has an eigen"),
        (stedc.eigh, np.inf * MIXED[0], ValueError, "a must not contain"),
        (spectral.exp, MIXED[0][:3], linalg.LinAlgError, "expected square"),
    ],
)
def test_an_error_names_the_array(place, function, bad, error, message):
    arrays = [move(x, place) for x in (*MIXED[:2], bad, *MIXED[2:])]
    with pytest.raises(error, match=f"^array 2: {message}"):
        for_each(function, arrays)


def test_without_a_check_a_failure_is_nan():
    good, bad = for_each(spectral.log, [MIXED[0], -MIXED[0]], check=False)
    assert np.isfinite(good).all() and np.isnan(bad).all()


def test_an_option_may_be_shared_and_any_function_is_called_as_a_loop_would():
    arrays, options = (
        [MIXED[0], 2 * MIXED[0], MIXED[3]],
        {"b": MIXED[0], "subset_by_value": (0, 1.5)},
    )
    assert_like_a_loop(
        for_each(stedc.eigh, arrays, **options), [stedc.eigh(x, **options) for x in arrays]
    )
    assert for_each(np.shape, arrays) == [x.shape for x in arrays]


def test_a_function_sees_one_array_at_a_time():
    small, _ = for_each(
        spectral.apply, [np.eye(2), 1e6 * np.eye(2)], f=lambda w: (w + 1e-3 * w.max()) ** -0.25
    )
    assert small[0, 0] == pytest.approx(0.99975, abs=1e-5)


def test_tensors_have_their_gradients_and_torchs_error(torch, place):
    arrays = [torch.tensor(x, device=place, requires_grad=True) for x in MIXED]
    found, expected = (
        [*roots, *torch.autograd.grad(sum(x[..., 0, 1].real.sum() for x in roots), arrays)]
        for roots in (for_each(spectral.sqrt, arrays), list(map(spectral.sqrt, arrays)))
    )
    assert_like_a_loop(found, expected, lambda x: x.numpy(force=True))
    with pytest.raises(torch.linalg.LinAlgError, match="array 1"):
        for_each(spectral.sqrt, [arrays[0], -arrays[0], MIXED[1]])


@pytest.mark.exhaustive
def test_under_the_transforms_of_torch_and_jax(torch, jax):
    arrays = [np.float32(MIXED[i]) for i in (0, 1, 3)]
    expected = for_each(spectral.log, arrays)
    torch.compiler.reset()
    function = partial(for_each, spectral.log)
    compiled = torch.compile(lambda x: for_each(spectral.log, x), backend="aot_eager")
    for found in compiled(list(map(torch.tensor, arrays))), jax.jit(function)(arrays):
        assert_like_a_loop(list(map(np.asarray, found)), expected)


def test_side_streams_follow_a_late_producer_and_are_joined(gpu, torch):
    sources = [torch.tensor(definite(2, n), device=gpu) for n in (8, 40, 70, 100, 130, 300, 700)]
    expected = [spectral.sqrt(x) for x in sources]
    arrays = [torch.full_like(x, torch.nan) for x in sources]
    for_each(spectral.sqrt, sources)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(200_000_000)
        for x, source in zip(arrays, sources, strict=True):
            x.copy_(source)
        found = [x.clone() for x in for_each(spectral.sqrt, arrays, check=False)]
        for x in arrays:
            x.fill_(torch.nan)
    torch.cuda.synchronize()
    torch.testing.assert_close(found, expected, rtol=0, atol=1e-12)
