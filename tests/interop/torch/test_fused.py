"""Small tensors on the GPU take one launch for a matrix function, and one for a gradient."""

from functools import partial

import numpy as np
import pytest

from stedc import linalg, spectral, sygvd
from stedc.gpu import runtime
from stedc.reference import matrix
from tests.support.derivatives import FUNCTIONS, SPECTRUM, frechet, relative_error, with_spectrum

FUSED = "eigenpairs_gradient", "compose", "function_gradient", "weigh_by_samples"


def log_by(eigh, a):
    w, v = eigh(a)
    return (v * w.log()[..., None, :]) @ v.mH


ROUTES = {
    "eigh": (partial(log_by, linalg.eigh), ["eigenpairs_gradient"]),
    "log": (partial(spectral.log, check=False), ["compose", "function_gradient"]),
    "apply": (
        partial(spectral.apply, lambda w: w.log(), check=False),
        ["compose", "weigh_by_samples", "eigenpairs_gradient"],
    ),
}
each_route = pytest.mark.parametrize(("log", "kernels"), ROUTES.values(), ids=ROUTES)


@pytest.fixture
def fused(launched, kernel_place):
    """Gives those kernels that have run since it was last called."""
    if runtime().device().has_slow_float64:
        pytest.skip("on this GPU, single precision does not take them")

    def since():
        found, launched[:] = [name for name in launched if name in FUSED], []
        return found

    return since


@pytest.fixture
def definite(torch, kernel_place):
    def build(*batch, n=3, dtype="complex128"):
        seeds = range(int(np.prod(batch)))
        a = np.array([with_spectrum(np.arange(1, n + 1), dtype, seed) for seed in seeds], dtype)
        return torch.tensor(a.reshape(*batch, n, n), device=kernel_place, requires_grad=True)

    return build


def assert_close(torch, found, expected):
    torch.testing.assert_close(found, expected, rtol=0, atol=1e-12)


@each_route
def test_any_batch_agrees_with_torch(torch, fused, definite, log, kernels):
    for batch in (), (2,), (2, 1, 3), (0,):
        a = definite(*batch)
        results = log(a), log_by(torch.linalg.eigh, a)
        assert_close(
            torch, *([y, *torch.autograd.grad(y, a, a.detach() * 1j + 1)] for y in results)
        )
        assert fused() == (kernels if a.numel() else [])


def test_gradients_in_every_layout(torch, fused, definite):
    a, c = definite(2, 2), definite(2, 2).detach() * (1 + 2j) + 1
    layouts = (
        c.mT,
        c.conj(),
        c[0, 0, 0, 0].expand(c.shape),
        c[:1].expand(c.shape),
        c.transpose(0, 1),
    )
    (w, v), y = linalg.eigh(a), spectral.log(a)
    assert fused() == ["compose"]
    for c in layouts:
        cases = ([w], [c.imag[..., 1]]), ([v], [c]), ([w, v], [c.real[..., 0], c]), ([y], [c])
        for outputs, given in cases:
            gradient = partial(torch.autograd.grad, outputs, a, given, retain_graph=True)
            assert_close(torch, gradient(), gradient(create_graph=True))
            assert len(fused()) == 1


def test_gradients_without_entries_of_their_own_take_the_general_code(torch, fused, definite):
    a = definite(2)
    for y in linalg.eigh(a).eigenvectors, spectral.log(a):
        gradient, c = partial(torch.autograd.grad, y, a, retain_graph=True), a.detach() + 1
        (expected,) = gradient(c)
        assert fused()
        assert_close(torch, gradient(torch.stack([c, -c]), is_grads_batched=True)[0][0], expected)
        assert_close(torch, torch.vmap(gradient)(c[None])[0][0], expected)
        assert not gradient(torch._efficientzerotensor(c.shape, dtype=c.dtype, device=c.device))[
            0
        ].any()
        assert not fused()


@each_route
def test_transforms_and_higher_derivatives(torch, fused, definite, log, kernels):
    from torch.autograd import forward_ad
    from torch.utils.checkpoint import checkpoint

    def derivatives(f):
        (first,) = torch.autograd.grad(f(a), a, c, create_graph=True)
        with forward_ad.dual_level():
            tangent = forward_ad.unpack_dual(f(forward_ad.make_dual(a, c))).tangent
        pull_back = torch.func.vjp(f, a.detach())[1]
        with torch.no_grad():  # the tensors that it has saved outlive their transform
            pulled = pull_back(c)
        again = torch.autograd.grad(checkpoint(f, a, use_reentrant=False), a, c)
        return first, torch.autograd.grad(first, a, c), tangent, pulled, again, torch.vmap(f)(a)

    a = definite(2)
    c = a.detach().flip(0)
    assert_close(torch, derivatives(log), derivatives(partial(log_by, torch.linalg.eigh)))
    assert set(kernels) <= set(fused())


def test_the_stock_functions_at_repeated_eigenvalues(torch, fused, kernel_place):
    a, c = with_spectrum(SPECTRUM, "float32"), matrix("gaussian", 6, dtype="float32", seed=1)
    leaf = torch.tensor(a, device=kernel_place, requires_grad=True)
    for name, (ours, reference) in FUNCTIONS.items():
        y = ours(torch, leaf)
        (found,) = torch.autograd.grad(y, leaf, torch.tensor(c, device=kernel_place))
        own = {"apply": ["weigh_by_samples", "eigenpairs_gradient"]}
        own["apply with derivative"] = ["weigh_by_samples"]
        assert fused() == ["compose", *own.get(name, ["function_gradient"])]
        expected = frechet(reference, a.astype(complex), c)
        assert relative_error(found.cpu(), expected) <= 10 * len(a) * np.finfo(a.dtype).eps


def test_a_failure_names_its_matrix_or_is_nan(torch, fused, kernel_place):
    a = torch.tensor([[1.0, 2], [-1, 2], [torch.nan, 2]], device=kernel_place).diag_embed()
    with pytest.raises(torch.linalg.LinAlgError, match=r"matrix 1 .* domain of log.*2 of 3"):
        spectral.log(a)
    with pytest.raises(torch.linalg.LinAlgError, match="the matrix contains NaN"):
        spectral.log(a[2].clone().requires_grad_())
    (y := spectral.log(a.requires_grad_(), check=False)).sum().backward()
    for x in y, a.grad:
        assert x[0].isfinite().all() and x[1:].isnan().all()
    assert fused() == ["compose"] * 3 + ["function_gradient"]


@pytest.mark.exhaustive
def test_a_pencil_takes_the_kernel_for_a_alone(torch, fused, definite):
    a, b = definite(), definite(3)[1:].detach()
    w, v, _ = sygvd(a, b)
    gradient = partial(torch.autograd.grad, (w * v[:, 0].abs()).sum(), a, retain_graph=True)
    assert_close(torch, gradient(), gradient(create_graph=True))
    assert fused() == ["eigenpairs_gradient"]


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64", "complex128"])
@pytest.mark.sampled(every=3)
def test_a_large_eigenproblem_has_the_gradients_of_the_formulas(
    torch, fused, launched, kernel_place, dtype
):
    n = 37
    a = np.array([with_spectrum([1] * 5 + list(range(2, n - 3)), dtype, seed) for seed in (0, 1)])
    a = torch.tensor(a.astype(dtype), device=kernel_place, requires_grad=True)
    c = torch.tensor(matrix("gaussian", n, dtype=dtype), device=kernel_place)
    w, v = linalg.eigh(a)
    for loss in [
        (v[..., :5] @ v[..., :5].mH * c).real.sum(),  # the cluster's projector
        (v[..., 9] * c[0]).real.sum() + w[:, -1].sum(),  # depends on a phase
        v[..., 20:].real.sum(),
        w.square().sum(),
    ]:
        gradient = partial(torch.autograd.grad, loss, a, retain_graph=True)
        launched.clear()
        (found,) = gradient()
        assert launched[-1] == "mirror_entries"
        expected = gradient(create_graph=True)[0].detach().cpu().numpy()
        assert relative_error(found.cpu(), expected) <= n * np.finfo(dtype).eps


@pytest.mark.exhaustive
@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_a_large_pencil_takes_the_kernels_unless_its_vectors_have_phases(
    torch, launched, definite, dtype
):
    a, b = definite(n=33, dtype=dtype), 1e4 * definite(2, n=33, dtype=dtype)[1].detach()
    w, v, _ = sygvd(a, b)
    for loss, has_kernels in (v.real.sum() + w.sum(), dtype == "float64"), (w.sum(), True):
        gradient = partial(torch.autograd.grad, loss, a, retain_graph=True)
        launched.clear()
        (found,) = gradient()
        assert bool(launched) == has_kernels
        expected = gradient(create_graph=True)[0].detach().cpu().numpy()
        assert relative_error(found.cpu(), expected) <= 33 * np.finfo(dtype).eps


OWN_FUNCTIONS = {
    "smooth": lambda t, w: (t * w).sin(),
    "coupled": lambda t, w: (t * w).softmax(-1) * w.sum(-1, True),
    "complex": lambda t, w: (-1j * t * w).exp(),
    "stepped": lambda t, w: t * (w > 2.5),
    "cancelling": lambda t, w: (1 + 1e-3 * t * w).log() * 1e3,
}


@pytest.mark.parametrize("f", OWN_FUNCTIONS.values(), ids=OWN_FUNCTIONS)
@pytest.mark.parametrize("n", [1, 7, 35])
@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64", "complex128"])
def test_ones_own_function_agrees_with_the_formulas(torch, fused, kernel_place, dtype, n, f):
    """The spectrum is exact, so both see the same one. A floor that is never met takes formulas."""
    eps = np.finfo(dtype).eps
    spectrum = [1, 1, 1, 2, 2 + 8 * eps, 3, 3 + eps**0.5, *np.linspace(4, 5, 28)][:n]
    a = torch.tensor(np.diag(spectrum).astype(dtype), device=kernel_place, requires_grad=True)
    t = torch.tensor(0.7, dtype=a.real.dtype, device=kernel_place, requires_grad=True)
    c = torch.tensor(
        matrix("uniform", n, dtype=dtype) + np.tri(n, dtype=dtype), device=kernel_place
    )

    def results(**options):
        y = spectral.apply(partial(f, t), a, **options)
        return y.detach(), *torch.autograd.grad((y * c * (1 + 2j)).real.sum(), (a, t))

    found = results()
    assert "weigh_by_samples" in fused()
    for ours, expected in zip(found, results(floor=-1.0), strict=True):
        assert (ours - expected).abs().max() <= 10 * n * eps * max(1, expected.abs().max())
    assert "weigh_by_samples" not in fused()


@pytest.mark.parametrize("n", [3, 33])
def test_ones_own_function_fails_where_it_is_not_finite(torch, fused, kernel_place, n):
    a = torch.arange(1.0, n + 1, device=kernel_place).repeat(3, 1)
    a[1, 1:3], a[2, 0] = torch.tensor([-2.0, 0.0]), torch.nan
    a, inverse = a.diag_embed().requires_grad_(), lambda w: 1 / w
    with pytest.raises(torch.linalg.LinAlgError, match=r"matrix 1 .* overflows: 0; .*2 of 3"):
        spectral.apply(inverse, a)
    with pytest.raises(torch.linalg.LinAlgError, match=r"overflows: -2;"):
        spectral.apply(torch.sqrt, a[1].detach())
    (y := spectral.apply(inverse, a, check=False)).sum().backward()
    for x in y, a.grad:
        assert x[0].isfinite().all() and x[1:].isnan().all()
    assert "weigh_by_samples" in fused()


@each_route
@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64", "complex128"])
def test_orders_up_to_32_and_beyond(gpu, torch, fused, definite, log, kernels, dtype):
    for n in 1, 2, 7, 16, 17, 20, 31, 32, 33:
        a = definite(61, n=n, dtype=dtype)
        wide, c = a.cpu().to(torch.promote_types(a.dtype, torch.float64)), a.detach().flip(0)
        (found,) = torch.autograd.grad(log(a), a, c)
        (expected,) = torch.autograd.grad(log_by(torch.linalg.eigh, wide), wide, c.to(wide))
        assert relative_error(found.cpu(), expected.numpy()) <= 10 * n * np.finfo(dtype).eps
        assert fused() == [x for x in kernels if n <= 32 or x == "weigh_by_samples"]


@each_route
def test_a_backward_pass_follows_a_late_gradient_on_a_side_stream(
    gpu, torch, fused, definite, log, kernels
):
    a = definite(40)
    source, c = a.detach().flip(0), torch.full_like(a, torch.nan)
    (expected,) = torch.autograd.grad(log(a), a, source)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        y = log(leaf := a.detach().clone().requires_grad_())
        torch.cuda._sleep(200_000_000)
        assert torch.equal(torch.autograd.grad(y, leaf, c.copy_(source))[0], expected)
    assert fused() == 2 * kernels
