"""Derivatives of `linalg.eigh`, and its use under torch's transforms."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import stedc
from stedc import stock_stages, syevd, watch
from stedc.linalg import eigh, eigvalsh
from stedc.reference import matrix

WIDE = ["float64", "complex128"]

# None of these depends on the phases of the eigenvectors.
REPEATED_LOSSES = {
    "squares": lambda a: (eigvalsh(a) ** 2).sum(),
    "squares with vectors": lambda a: (eigh(a).eigenvalues ** 2).sum(),
    "top projector": lambda a: projector(eigh(a).eigenvectors[:, 3:])[0, 1].real,
    "cluster's projector": lambda a: projector(eigh(a).eigenvectors[:, :3])[0, 1].real,
}


def projector(v):
    return v @ v.mH


def pairs(a, solve=eigh):
    w, v = solve(a + a.mH)
    return w, v * v[..., :1, :].conj()


def loss(a, solve=eigh):
    w, v = pairs(a, solve)
    return (w**3).sum() + v[..., 1, 0].real.sum()


def sample(torch, dtype, place="cpu", n=3, batch=2):
    return torch.tensor(matrix("gaussian", n, batch=batch, dtype=dtype), device=place)


@pytest.mark.parametrize("dtype", WIDE)
@pytest.mark.parametrize("function", [pairs, lambda a: eigvalsh(a + a.mH, "U")], ids=["v", "w"])
def test_first_and_second_derivatives(torch, function, dtype):
    a = sample(torch, dtype)[0].requires_grad_()
    assert torch.autograd.gradcheck(function, a, check_forward_ad=True, check_batched_grad=True)
    assert torch.autograd.gradgradcheck(function, a, fast_mode=True)


@pytest.mark.parametrize("dtype", WIDE)
@pytest.mark.parametrize("uplo", "LU")
def test_the_gradient_is_hermitian_as_that_of_torch(torch, place, dtype, uplo):
    a = sample(torch, dtype, place, n=7).requires_grad_()
    results = eigh(a, uplo), torch.linalg.eigh(a, uplo)
    found, expected = (
        torch.autograd.grad((w * v[:, 0].abs() ** 2).sum(), a)[0] for w, v in results
    )
    torch.testing.assert_close(found, expected, rtol=0, atol=1e-12)


@pytest.mark.parametrize("dtype", WIDE)
@pytest.mark.parametrize("rotated", [False, True])
@pytest.mark.parametrize("name", REPEATED_LOSSES)
@pytest.mark.sampled(every=3)
def test_a_repeated_eigenvalue_gives_central_differences(torch, name, rotated, dtype):
    q = np.linalg.qr(matrix("gaussian", 4, dtype=dtype))[0] if rotated else np.eye(4, dtype=dtype)
    a = torch.tensor((q * [1, 1, 1, 5]) @ q.conj().T, requires_grad=True)
    function = REPEATED_LOSSES[name]
    assert torch.autograd.gradcheck(lambda x: function((x + x.mH) / 2), a, atol=1e-7, rtol=0)


def test_zero_and_empty_matrices_have_gradients(torch):
    for n in 0, 3:
        a = torch.zeros(n, n, requires_grad=True)
        w, v = eigh(a)
        assert torch.equal(torch.autograd.grad(w.sum(), a, retain_graph=True)[0], torch.eye(n))
        assert torch.autograd.grad(v[:1, 1:].sum(), a)[0].isnan().all()  # which has none, at a tie


def test_gradients_ignore_autocast_and_tf32(torch, place):
    def gradient(a):
        return torch.autograd.grad(loss(a.requires_grad_()), a)[0]

    a, before = sample(torch, "float32", place, n=40), torch.get_float32_matmul_precision()
    expected = gradient(a)
    torch.set_float32_matmul_precision("medium")
    try:
        with torch.autocast(place, dtype=torch.bfloat16):
            assert torch.equal(gradient(a), expected)
    finally:
        torch.set_float32_matmul_precision(before)


def test_a_gradient_reaches_a_half_precision_input(torch):
    a = torch.diag(torch.tensor([1, 2], dtype=torch.bfloat16)).requires_grad_()
    (eigvalsh(a) ** 2).sum().backward()
    torch.testing.assert_close(a.grad, 2 * a.detach(), rtol=0, atol=0)


def test_vmap_is_one_batched_call(torch, monkeypatch):
    batches = []
    watched = watch(
        stock_stages(), lambda name, x, _: name == "scale" and batches.append(len(x[0]))
    )
    monkeypatch.setattr("stedc.stock.stock_stages", lambda _: watched)
    a = sample(torch, "complex128", batch=6).reshape(2, 3, 3, 3)
    found = torch.vmap(torch.vmap(eigh), in_dims=3)(a.movedim(0, 3))
    assert batches == [6]
    assert all(map(torch.equal, found, eigh(a)))
    with pytest.raises(np.linalg.LinAlgError, match="square"):
        torch.vmap(eigh)(a[0, 0])


def test_transforms_compose(torch):
    a, func = sample(torch, "float64"), torch.func
    for transform in lambda f: torch.vmap(func.grad(f)), func.jacfwd, func.hessian:
        found, expected = (
            transform(lambda x, solve=solve: loss(x, solve))(a)
            for solve in (eigh, torch.linalg.eigh)
        )
        torch.testing.assert_close(found, expected, rtol=0, atol=1e-10)
    (torch.vmap(eigvalsh)(a.requires_grad_()) ** 2).sum().backward()
    torch.testing.assert_close(a.grad, 2 * a.detach(), rtol=0, atol=1e-13)


@pytest.mark.parametrize("vectors", [True, False])
def test_the_operator_keeps_to_its_registration(torch, vectors):
    from torch.fx.experimental.proxy_tensor import make_fx

    a = sample(torch, "complex128").mT.requires_grad_()
    graph = make_fx(lambda x: syevd(x, vectors=vectors, subset_by_index=(0, 1)).w)(a).graph
    node = next(x for x in graph.nodes if x.target == torch.ops.stedc.solve.default)
    checks = "test_schema", "test_autograd_registration", "test_faketensor"
    found = torch.library.opcheck(node.target, ([a], *node.args[1:]), test_utils=checks)
    assert set(found.values()) == {"SUCCESS"}


def test_the_other_spellings_compile_whole(torch, place):
    def function(a):
        return stedc.eigh(a)[0] + stedc.spectral.log(a)

    a = torch.eye(4, device=place) + 1
    compiled = torch.compile(function, fullgraph=True, backend="eager")
    torch.testing.assert_close(compiled(a), function(a))


@pytest.mark.parametrize("dynamic", [False, True])
def test_a_whole_graph_compiles_with_its_gradient(torch, place, dynamic):
    def function(a):
        return loss(a) + eigvalsh(a.detach()).sum()

    torch.compiler.reset()
    compiled = torch.compile(function, fullgraph=True, dynamic=dynamic, backend="aot_eager")
    a = sample(torch, "float64", place).requires_grad_()
    found, expected = ((y := f(a), *torch.autograd.grad(y, a)) for f in (compiled, function))
    torch.testing.assert_close(found, expected, rtol=0, atol=1e-12)


@pytest.mark.exhaustive
def test_the_first_call_of_a_process_can_be_a_compiled_one(torch):
    code = (
        "import torch, stedc\n"
        "f = torch.compile(lambda a: stedc.linalg.eigh(a)[0], fullgraph=True, backend='eager')\n"
        "print(f(2 * torch.eye(2)).tolist())"
    )
    root = Path(__file__).parents[3]
    output = subprocess.check_output([sys.executable, "-c", code], cwd=root, text=True)
    assert output.strip() == "[2.0, 2.0]"


def test_only_a_plain_call_passes_the_operator_by(torch):
    from torch.fx.experimental.proxy_tensor import make_fx

    a = torch.eye(3)
    with torch.profiler.profile() as profile:
        eigh(a)
    assert not any(event.name.startswith("stedc::") for event in profile.events())
    graph = make_fx(lambda x: eigvalsh(x))(a)
    assert "stedc.solve_and_wait" in graph.code and graph(2 * a).tolist() == [2, 2, 2]
