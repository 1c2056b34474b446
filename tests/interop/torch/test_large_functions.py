"""Above order 32, a function of tensors on the GPU is one pipeline, and so is its gradient."""

from functools import partial

import numpy as np
import pytest

from stedc import for_each, spectral
from stedc.gpu import runtime
from stedc.reference import matrix
from tests.support.derivatives import FUNCTIONS, SPECTRUM, frechet, relative_error, with_spectrum

N = 36
PASSES = "map_spectrum", "weigh_by_differences"
STOCK = [name for name in FUNCTIONS if not name.startswith(("apply", "projector"))]


def passes(launched):
    return [name for name in launched if name in PASSES]


def log_by_torch(torch, a):
    w, v = torch.linalg.eigh(a)
    return (v * w.log()[..., None, :]) @ v.mH


def with_gradient(torch, function, a, c):
    y = function(leaf := a.detach().requires_grad_())
    return y.detach(), *torch.autograd.grad(y, leaf, c)


@pytest.fixture
def tensor(torch, kernel_place):
    return partial(torch.tensor, device=kernel_place)


@pytest.mark.parametrize("name", STOCK)
@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.sampled(every=7)
def test_values_and_gradients_at_repeated_eigenvalues(torch, tensor, launched, name, dtype):
    (ours, reference), a = FUNCTIONS[name], with_spectrum(np.repeat(SPECTRUM, N // 6), dtype)
    c = matrix("gaussian", N, dtype=dtype, seed=1)
    skewed = tensor(np.tril(c) + np.tril(c, -1))  # of which c is the Hermitian part
    found = with_gradient(torch, partial(ours, torch), tensor(a), skewed)
    assert passes(launched) == [*PASSES]
    wide = a.astype(complex)
    for x, expected in zip(found, (reference(wide), frechet(reference, wide, c)), strict=True):
        assert torch.equal(x, x.mH)
        assert relative_error(x.cpu(), expected) <= 2 * N * np.finfo(dtype).eps


def test_failures_name_their_matrix_or_are_nan(torch, tensor, launched):
    a = np.stack([with_spectrum(np.r_[least, 1:N], "float32") for least in (1, -2, 1, 1)])
    a[2, 0, 1], a[3, 0, 1] = 5, np.nan
    causes = r"domain of log.*-2; floor=", "is not Hermitian", "contains NaN"
    for first, cause in enumerate(causes):
        with pytest.raises(torch.linalg.LinAlgError, match=f"matrix 1 .*{cause}"):
            spectral.log(tensor(a[[0, first + 1]], requires_grad=bool(first % 2 == 0)))
    everywhere = tensor(np.float32(1)).expand(a.shape)
    for x in with_gradient(torch, partial(spectral.log, check=False), tensor(a), everywhere):
        assert x[0].isfinite().all() and x[1:].isnan().all()
    assert torch.equal(*spectral.log(tensor(a[[0, 2]]), lower=True))
    assert passes(launched).count("map_spectrum") == 5


def test_a_shift_bounds_an_inverse_root_and_a_true_negative_stays(torch, tensor, launched):
    g = np.random.default_rng(0).standard_normal((3, N, 4), "float32")
    found = spectral.power(tensor(g @ g.mT), -0.25, shift=1e-6)
    assert torch.linalg.matrix_norm(found, 2).max() <= 1e-6**-0.25 * (1 + 1e-4)
    a = tensor(np.diag(np.float32([-0.5, *[1e6] * N])))
    assert spectral.power(a, -0.5, shift=1)[0, 0].item() == pytest.approx(2**0.5)
    assert launched.count("sum_rayleigh") == 2


@pytest.mark.exhaustive
def test_the_root_of_a_complete_graphs_laplacian(torch, tensor):
    """Its null vector's quotient is a long sum of equal terms, and the rest is one cluster."""
    n = 150
    for weight in 0.1, 0.3, 0.7:
        a = np.float32(weight * (n * np.eye(n) - 1))
        root = spectral.sqrt(tensor(a)).double().cpu()
        assert relative_error(root @ root, a) <= n * np.finfo("f").eps


@pytest.mark.exhaustive
def test_higher_derivatives_and_gradients_in_any_layout(torch, tensor, launched):
    a = tensor(with_spectrum(np.arange(1, N + 1)), requires_grad=True)
    c = tensor(matrix("gaussian", N, seed=1)).triu()

    def derivatives(log):
        gradient = partial(torch.autograd.grad, log(a), a, retain_graph=True)
        (first,) = gradient(c, create_graph=True)
        return (
            *gradient(c.mT),
            *gradient(c[0].expand(N, N)),
            torch.autograd.grad(first, a, c + c.mT),
        )

    found, expected = derivatives(spectral.log), derivatives(partial(log_by_torch, torch))
    torch.testing.assert_close(found, expected, rtol=0, atol=1e-11)
    assert passes(launched) == [*PASSES, PASSES[1]]


@pytest.mark.parametrize("subset", [(0, 0), (3, 9), (0, N - 1)])
@pytest.mark.sampled(every=3)
def test_a_projector_forms_other_vectors_only_for_a_derivative(
    torch, tensor, launched, monkeypatch, subset
):
    shapes, bind = [], runtime().bind_gemm
    monkeypatch.setattr(
        runtime(), "bind_gemm", lambda x, at: shapes.append(x.shapes) or bind(x, at)
    )
    a, count = with_spectrum(np.arange(N), "float32"), subset[1] - subset[0] + 1
    own = np.linalg.eigh(a.astype(float))[1][:, subset[0] : subset[1] + 1]
    for requires_grad, columns in (False, count), (True, N):
        found = spectral.projector(tensor(a, requires_grad=requires_grad), subset).detach()
        assert shapes[-1][1] == (1, N, columns) and torch.equal(found, found.mT)
        assert relative_error(found.cpu(), own @ own.T) <= 10 * N * np.finfo("f").eps


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64", "complex128"])
@pytest.mark.parametrize(
    "shape", [(256, 64), (64, 128), (256, 256), (150, 301), (1, 3000)], ids=str
)
def test_full_batches_beside_double_precision(gpu, torch, launched, shape, dtype):
    (batch, n), generator = shape, torch.Generator(gpu).manual_seed(0)
    g, c = torch.randn(2, batch, n, n, dtype=getattr(torch, dtype), device=gpu, generator=generator)
    a = g @ g.mH / n + torch.eye(n, device=gpu) / 10
    a = (a + a.mH) / 2
    found = with_gradient(torch, spectral.log, a, c)
    # `rtol` takes the general formula, which multiplies the same pairs in double precision.
    expected = with_gradient(torch, partial(spectral.log, rtol=0.0), a, c)
    assert passes(launched) == [*PASSES]
    for x, y in zip(found, expected, strict=True):
        errors = torch.linalg.matrix_norm(x - y) / torch.linalg.matrix_norm(y)
        assert torch.equal(x, x.mH) and errors.max() <= 4 * n**0.5 * np.finfo(dtype).eps


def test_shampoo_holds_little_beyond_its_results(gpu, torch):
    g = torch.randn(3072, 768, device=gpu)
    factors = [g @ g.mT / 768] * 24
    torch.cuda.reset_peak_memory_stats()
    roots = for_each(spectral.power, factors, p=-0.25, shift=1e-4)
    assert torch.cuda.max_memory_allocated() - torch.cuda.memory_allocated() < 1.5e9
    assert torch.linalg.eigvalsh(roots[-1].double())[-1].item() == pytest.approx(10, rel=1e-3)
