"""On a card that is slow in double precision, single-precision formulas multiply in single."""

import numpy as np
import pytest

from stedc import linalg, spectral, sygvd
from stedc.arrays import move
from stedc.gpu import runtime
from stedc.interop import native
from stedc.reference import matrix
from tests.support.derivatives import relative_error, with_spectrum

N = 6
LOSSES = {
    "eigh": lambda a: (linalg.eigh(a)[1][..., 0, :].abs() ** 4).sum(),
    "values": lambda a: (linalg.eigvalsh(a) ** 3).sum(),
    "log": lambda a: (spectral.log(a)[..., 0, :].abs() ** 2).sum(),
    "pencil": lambda a: (sygvd(a, a[0].conj()).v[..., 0, :].abs() ** 4).sum(),
}


@pytest.fixture
def slow_card(cuda, monkeypatch):
    card = runtime().describe(0)._replace(float64_ratio=64)
    monkeypatch.setattr(runtime(), "describe", lambda _: card)


@pytest.fixture
def definite(torch, kernel_place, slow_card, monkeypatch):
    from stedc.interop.torch import algebra

    monkeypatch.setattr(algebra, "_ask_card", algebra._ask_card.__wrapped__)
    a = np.stack([with_spectrum(np.arange(1, N + 1) ** 1.5, "complex64", seed) for seed in (0, 1)])
    return torch.tensor(a, device=kernel_place)


def derivatives(torch, loss, a):
    """Of first and second order, in both modes."""
    c = torch.tensor(matrix("gaussian", N, batch=2, dtype="complex64", seed=2)).to(a)
    leaf = a.clone().requires_grad_()
    (first,) = torch.autograd.grad(loss(leaf), leaf)
    (again,) = torch.autograd.grad(loss(leaf), leaf, create_graph=True)
    (second,) = torch.autograd.grad(again, leaf, c)
    forward = torch.func.jvp(torch.func.grad(loss), (a,), (c,))[1]
    return [x.resolve_conj().cpu().numpy() for x in (first, second, forward)]


@pytest.mark.parametrize("loss", LOSSES.values(), ids=LOSSES)
@pytest.mark.sampled(every=4)
def test_derivatives_are_right_and_multiply_nothing_in_double(torch, definite, launched, loss):
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        found = derivatives(torch, loss, definite)
    names = {event.name for event in profile.events()}
    assert not names & {"aten::bmm", "aten::mm"}
    assert not {"eigenpairs_gradient", "compose", "function_gradient"} & set(launched)
    for x, exact in zip(found, derivatives(torch, loss, definite.cdouble()), strict=True):
        assert relative_error(x, exact) <= 30 * N * np.finfo("f").eps


@pytest.mark.exhaustive
def test_mapped_and_compiled_under_autocast_and_tf32(torch, definite):
    a, before = definite.real.contiguous(), torch.get_float32_matmul_precision()
    gradient = torch.func.vmap(torch.func.grad(LOSSES["log"]))
    expected = gradient(a)
    torch.testing.assert_close(expected, gradient(a.double()).float())
    torch.compiler.reset()
    torch.set_float32_matmul_precision("medium")
    try:
        with torch.autocast(a.device.type, dtype=torch.bfloat16):
            assert torch.equal(gradient(a), expected)
        compiled = torch.compile(gradient, fullgraph=True, backend="aot_eager")
        torch.testing.assert_close(compiled(a), expected)
    finally:
        torch.set_float32_matmul_precision(before)
        torch.compiler.reset()


def test_a_function_of_cupy_arrays(slow_card, fresh_programs, monkeypatch):
    dtypes, bind = [], runtime().bind_gemm
    monkeypatch.setattr(
        runtime(), "bind_gemm", lambda x, words: dtypes.append(x.dtype) or bind(x, words)
    )
    monkeypatch.setattr(native, "device_of", lambda _: "cuda")  # as the stand-in's are not
    a = with_spectrum(np.arange(1, N + 1), "float32")
    found = move(spectral.power(move(a, "cuda"), 2), "cpu")
    assert dtypes == [np.float32] and relative_error(found, a @ a) <= 10 * N * np.finfo("f").eps


def test_a_large_function_takes_its_own_pipelines(torch, definite, launched):
    a = torch.tensor(with_spectrum(np.arange(1, 35), "float32"), device=definite.device)
    found, exact = (
        torch.autograd.grad(LOSSES["log"](x), x)[0] for x in (a.requires_grad_(), a.double())
    )
    assert launched.count("weigh_by_differences") == 2
    assert relative_error(found.cpu(), exact.cpu().numpy()) <= 10 * len(a) * np.finfo("f").eps
