"""Inputs and assertions for the tests of pencils and definite systems."""

import numpy as np
import scipy.linalg

from stedc.reference import matrix, ratios
from stedc.reference.checks.judges.errors import hermitian
from tests.support.checks import DTYPES, assert_ratios, host

# Every dtype at the small orders, and a real and a complex one at the large.
SHAPES = [(n, dtype) for n in (1, 5, 32, 33) for dtype in DTYPES]
SHAPES += [(70, "float32"), (70, "complex128"), (140, "float64"), (140, "complex64")]


def gaussian(shape, dtype, seed=0):
    real, imaginary = np.random.default_rng(seed).standard_normal((2, *shape))
    return (real + 1j * imaginary if np.dtype(dtype).kind == "c" else real).astype(dtype)


def indefinite(n, dtype="float64", batch=2):
    return matrix("gaussian", n, batch=batch, dtype=dtype, seed=n)


def definite(n, dtype="float64", batch=2, condition=100):
    """Eigenvalues from 1 down to 1 / condition, in a random basis."""
    q = np.linalg.qr(ratios.widen(gaussian((batch, n, n), dtype, seed=n + 1))).Q
    return hermitian(q * np.geomspace(1, 1 / condition, n) @ q.mT.conj()).astype(dtype)


def one_triangle(a, lower):
    """With NaN in the other."""
    read = np.tri(a.shape[-1], dtype=bool)
    return np.where(read if lower else read.T, a, np.nan)


def assert_pencil(a, b, w, v, type=1):
    """The pencil's contract: each error is at most 10 * max(1, LAPACK's on the same input)."""
    w, v = host(w), host(v)
    assert (w[..., :-1] <= w[..., 1:]).all(), "the eigenvalues do not ascend"
    theirs = scipy.linalg.eigh(a, b, type=type, driver="gvd")
    assert [(x.shape, x.dtype) for x in (w, v)] == [(x.shape, x.dtype) for x in theirs]
    ours, lapack = (_errors(a, b, *pairs, type) for pairs in ((w, v), theirs))
    assert all(np.isfinite(x).all() for x in lapack.values())
    assert all(np.isfinite(x).all() for x in ours.values())
    assert_ratios(**{measure: x / np.maximum(1, lapack[measure]) for measure, x in ours.items()})


def _errors(a, b, w, v, type):
    wide, n = ratios.widen(v), v.shape[-1]
    gram = wide.mT.conj() @ (np.linalg.solve(ratios.widen(b), wide) if type == 3 else b @ wide)
    return {
        "residual": ratios.pencil_residual(a, b, w, v, type),
        "orthogonality": ratios.norm(gram - np.eye(n)) / (n * np.finfo(v.dtype).eps),
    }


def operator_in(b, dtype=None, batch=None):
    """A random A that is small wherever B is, as an operator is in a nearly dependent basis."""
    s, q = np.linalg.eigh(ratios.widen(b))
    root = q * np.sqrt(abs(s))[..., None, :] @ q.mT.conj()
    m = indefinite(b.shape[-1], dtype or b.dtype, batch or len(b))
    m -= np.eye(b.shape[-1], dtype=m.dtype) * 3  # or A might be small everywhere by chance
    return hermitian(root @ m @ root).astype(m.dtype)


def cantilever(elements, inertia=0.0):
    """(K, M) of a clamped beam of length 1: a deflection and a rotation for each node.

    The mass is lumped, so the rotations have only the given inertia.
    """
    h, n = 1 / elements, 2 * elements + 2
    units = np.array([1, h, 1, h])
    element = np.array([[12, 6, -12, 6], [6, 4, -6, 2], [-12, -6, 12, -6], [6, 2, -6, 4]])
    k = np.zeros((n, n))
    for first in range(0, n - 2, 2):
        k[first : first + 4, first : first + 4] += element * units * units[:, None] / h**3
    m = np.tile([h, inertia], elements)
    m[-2] /= 2
    return k[2:, 2:], np.diag(m)


def condensed_spectrum(k, m):
    """The finite eigenvalues for a diagonal M, once the massless freedoms are eliminated."""
    heavy = m.diagonal() != 0
    coupling = k[np.ix_(~heavy, heavy)]
    condensed = k[np.ix_(heavy, heavy)] - coupling.conj().T @ np.linalg.solve(
        k[np.ix_(~heavy, ~heavy)], coupling
    )
    return scipy.linalg.eigvalsh(condensed, m[np.ix_(heavy, heavy)])
