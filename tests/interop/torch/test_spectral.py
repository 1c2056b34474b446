"""The derivatives of matrix functions, and their use under torch's transforms."""

from functools import partial

import numpy as np
import pytest

from stedc import spectral
from stedc.reference import matrix
from tests.support.derivatives import (
    FUNCTIONS,
    SPECTRUM,
    frechet,
    graded,
    relative_error,
    with_spectrum,
)


def both_modes(torch, function, a, c):
    a, c = torch.as_tensor(a), torch.as_tensor(c)
    leaf = a.clone().requires_grad_()
    found = torch.autograd.grad(function(leaf), leaf, c)[0], torch.func.jvp(function, (a,), (c,))[1]
    return [x.cpu().numpy() for x in found]


@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_first_derivatives_at_repeated_eigenvalues(torch, place, name, dtype):
    ours, reference = FUNCTIONS[name]
    a, c = with_spectrum(SPECTRUM, dtype), matrix("gaussian", 6, dtype=dtype, seed=1)
    expected = frechet(reference, a.astype(complex), c)
    operands = (torch.tensor(x, device=place) for x in (a, c))
    for found in both_modes(torch, lambda x: ours(torch, x), *operands):
        assert relative_error(found, expected) <= 10 * len(a) * np.finfo(dtype).eps


def test_the_square_root_at_the_identity(torch, place):
    a = torch.eye(2, device=place, requires_grad=True)
    spectral.sqrt(a)[0, 1].backward()
    assert a.grad.tolist() == [[0, 0.25], [0.25, 0]]


@pytest.mark.exhaustive
def test_the_logarithm_of_a_graded_matrix(torch):
    a, c, expected = graded(256)

    def by_hand(x):
        w, v = torch.linalg.eigh(x)
        return (v * w.log()) @ v.mT

    theirs, _ = both_modes(torch, by_hand, a, c.astype(a.dtype))
    for found in both_modes(torch, spectral.log, a, c.astype(a.dtype)):
        assert relative_error(found, expected) <= 3 * relative_error(theirs, expected)


@pytest.mark.parametrize("root", [spectral.sqrt, lambda a: spectral.power(a, 0.5)])
def test_the_root_of_a_singular_gram_matrix_has_the_gradient_of_the_nuclear_norm(torch, root):
    g = torch.tensor(matrix("gaussian", 6)[:, :2])
    g[0] = 0
    u, _, vh = torch.linalg.svd(g, full_matrices=False)
    found = torch.func.grad(lambda x: root(x @ x.mT).trace())(g)
    torch.testing.assert_close(found[1:], (u @ vh)[1:], rtol=0, atol=1e-6)
    assert found.isfinite().all()


@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.sampled(every=10)
def test_second_derivatives_are_right_or_nan(torch, name):
    ours, reference = FUNCTIONS[name]
    c = matrix("gaussian", 6, seed=1)
    a = np.stack([with_spectrum([0.4, 0.7, 1, 1.2, 2, 3]), with_spectrum(SPECTRUM)])
    expected = frechet(lambda x: frechet(reference, x, np.kron(np.eye(2), c)), a[0], c)
    a, c = torch.tensor(a), torch.tensor(c).expand(2, 6, 6)

    def forward(f):
        return lambda x: torch.func.jvp(f, (x,), (c.clone(),))[1]

    def reverse(f):
        return lambda x: torch.func.vjp(f, x)[1](c)[0]

    for outer, inner in (forward, forward), (reverse, reverse), (forward, reverse):
        found = outer(inner(lambda x: ours(torch, x)))(a)
        assert relative_error(found[0], expected) < 1e-12 and found[1].isnan().all()


def test_a_parameter_of_the_function_has_its_gradient(torch):
    def function(a, t):
        return spectral.apply(lambda x: (t * x).exp(), (a + a.mH) / 2)

    a = torch.tensor(with_spectrum([1, 1, 2], "complex128"), requires_grad=True)
    t = torch.tensor(0.3, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(function, (a, t), check_forward_ad=True, fast_mode=True)
    (found,) = torch.autograd.grad(function(a.detach(), t).trace().real, t)
    assert found == pytest.approx(2 * np.exp(0.3) + 2 * np.exp(0.6), rel=1e-14)
    (first,) = torch.autograd.grad(function(a, t).trace().real, t, create_graph=True)
    assert torch.autograd.grad(first, a)[0].isnan().all()


def test_a_function_is_differentiated_inside_a_checkpoint(torch):
    from torch.utils.checkpoint import checkpoint

    a = torch.eye(2, requires_grad=True)
    checkpoint(partial(spectral.apply, torch.sqrt), a, use_reentrant=False)[0, 1].backward()
    assert a.grad.tolist() == [[0, 0.25], [0.25, 0]]


def test_autocast_and_tf32_have_no_effect(torch, place):
    a = torch.tensor(with_spectrum(np.arange(1, 41), "float32"), device=place, requires_grad=True)

    def results():
        return (y := spectral.log(a)), *torch.autograd.grad(y[0, 1], a)

    expected, before = results(), torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("medium")
    try:
        with torch.autocast(place, dtype=torch.bfloat16):
            assert all(map(torch.equal, results(), expected))
    finally:
        torch.set_float32_matmul_precision(before)


@pytest.mark.parametrize("transform", ["vmap", "compile", "compiled vmap of grad"])
@pytest.mark.sampled(every=3)
def test_transforms_keep_values_gradients_and_errors(torch, place, transform):
    def loss(a):
        parts = spectral.sqrt(a), spectral.apply(torch.sin, a), spectral.power(a, -2, shift=1)
        return (sum(parts) + spectral.projector(a, (0, 1)))[..., 0, 1]

    def gradient(function, a):
        return torch.autograd.grad(function(a.requires_grad_()).sum(), a)[0]

    def compiled(function):
        torch.compiler.reset()
        return torch.compile(function, fullgraph=True, backend="aot_eager")

    function = {
        "vmap": lambda: partial(gradient, torch.vmap(loss)),
        "compile": lambda: partial(gradient, compiled(loss)),
        "compiled vmap of grad": lambda: compiled(torch.vmap(torch.func.grad(loss))),
    }[transform]()
    a = torch.tensor(np.stack([with_spectrum([1, 1, 2]), np.diag([0.0, 0, 3])]), device=place)
    torch.testing.assert_close(function(a.clone()), gradient(loss, a.clone()), rtol=0, atol=1e-13)
    a[1, 0, 0] = -0.5
    with pytest.raises(torch.linalg.LinAlgError, match=r"matrix 1 .* domain of sqrt"):
        function(a)


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_a_projector_that_cuts_a_repeated_eigenvalue_has_no_derivative(torch, place, dtype):
    a = np.stack([with_spectrum(w, dtype) for w in ([1, 1, 1, 5], [1, 1, 1.001, 5])])
    operands = (
        torch.tensor(x, device=place) for x in (a, matrix("gaussian", 4, batch=2, dtype=dtype))
    )
    for found in both_modes(torch, lambda x: spectral.projector(x, (0, 1)), *operands):
        assert np.isnan(found[0]).all() and np.isfinite(found[1]).all()


def test_a_failed_matrix_has_a_gradient_of_nan(torch, place):
    a = torch.tensor([[1.0, 2], [-1, -2]], device=place).diag_embed().requires_grad_()
    spectral.log(a, check=False).sum().backward()
    assert a.grad[0].isfinite().all() and a.grad[1].isnan().all()


@pytest.mark.parametrize("n", [20, 70])
def test_a_graph_replays_a_logarithm_and_its_gradient(gpu, torch, n):
    def step():
        y = spectral.log(a, check=False)
        return y, *torch.autograd.grad(y, a, c)

    c = torch.tensor(matrix("gaussian", n, batch=8, dtype="float32"), device=gpu).contiguous()
    a = torch.eye(n, device=gpu).repeat(8, 1, 1).requires_grad_()
    side, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        step()
    with torch.cuda.graph(graph, stream=side):
        found = step()
    with torch.no_grad():
        a += c @ c
    graph.replay()
    torch.testing.assert_close(found, step(), rtol=1e-6, atol=1e-6)
