"""First derivatives where distinct eigenvalues lie close, and where rounding spreads a cluster."""

import numpy as np
import pytest

from stedc.linalg import eigh
from stedc.reference import matrix
from tests.support.derivatives import cluster, graded, relative_error

modes = pytest.mark.parametrize("mode", ["reverse", "forward"])


def derivative(torch, mode, function, a, c):
    """Of a function whose derivative is self-adjoint, so that both modes give the same matrix."""
    a, c = torch.tensor(a), torch.tensor(c.astype(a.dtype))
    if mode == "forward":
        return torch.func.jvp(function, (a,), (c,))[1].numpy()
    return torch.autograd.grad(function(a.requires_grad_()), a, c)[0].numpy()


def logarithm(a, solve=eigh):
    w, v = solve(a)
    return (v * w.log()) @ v.mH


@modes
def test_two_small_eigenvalues_eight_eps_apart(torch, mode):
    a, c = np.diag(np.float32([1, 1e-4, 1.01e-4])), np.zeros((3, 3))
    c[1, 2] = c[2, 1] = 0.5
    assert derivative(torch, mode, logarithm, a, c)[1, 2] == pytest.approx(4975, rel=1e-3)


@modes
@pytest.mark.parametrize("n", [128, 256])
@pytest.mark.sampled(every=4)
def test_a_logarithm_is_as_accurate_as_with_torch(torch, mode, n):
    a, c, expected = graded(n)
    ours, theirs = (
        relative_error(derivative(torch, mode, lambda x, f=f: logarithm(x, f), a, c), expected)
        for f in (eigh, torch.linalg.eigh)
    )
    assert ours <= 3 * theirs and ours < 0.03


@modes
@pytest.mark.parametrize(
    ("kind", "n", "dtype"),
    [
        ("centring", 256, "float64"),
        ("centring", 512, "float64"),
        ("centring", 100, "float32"),
        ("null space", 100, "float32"),
        ("null space", 6, "complex128"),
        ("interior", 60, "complex64"),
    ],
)
@pytest.mark.sampled(every=9)
def test_the_projector_onto_a_cluster(torch, mode, kind, n, dtype):
    a, wanted, c, expected = cluster(kind, n, dtype)

    def projector(x):
        v = eigh(x).eigenvectors[:, wanted]
        return v @ v.mH

    error = relative_error(derivative(torch, mode, projector, a, c), expected)
    # Forward mode cannot see that the loss leaves w unused.
    assert np.isnan(error) if mode == "forward" else error <= 10 * n * np.finfo(dtype).eps


@modes
def test_one_vector_of_a_cluster_has_no_derivative(torch, mode):
    q = np.linalg.qr(matrix("gaussian", 4))[0]

    def first(x):
        v = eigh(x).eigenvectors[:, :1]
        return v @ v.mT

    assert np.isnan(derivative(torch, mode, first, (q * [1, 1, 1, 5]) @ q.T, np.ones((4, 4)))).all()
