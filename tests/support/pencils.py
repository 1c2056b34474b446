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
