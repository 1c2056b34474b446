"""Error ratios of what the public functions return. An accurate result has none above 10."""

from collections.abc import Callable

import numpy as np

from experiments.harness.accuracy import require_accurate
from stedc.arrays import move, namespace, widen
from stedc.records import Array, Subset
from stedc.reference import ratios

_CLOSE = 1e-5  # eigenvalues this near take the mean slope as their divided difference
_SLOPE_EPS = 1e-10  # the relative error of a divided difference that is formed so


def pairs(a: Array, w: Array, v: Array) -> Array:
    """For all eigenpairs, or some of them."""
    residual = ratios.residual(a, w, v) * w.shape[-1] / a.shape[-1]
    return _worst(w, residual, ratios.orthogonality(v))


def values(w: Array, expected: Array, columns: slice = slice(None)) -> Array:
    """For those columns of the whole spectrum `expected`."""
    found = expected.copy()
    if w.shape != found[..., columns].shape:
        return np.array(np.inf)
    found[..., columns] = w
    return _worst(w, ratios.eigenvalue_error(found, expected))


def tridiagonal_pairs(d: Array, e: Array, subset: Subset, w: Array, v: Array) -> Array:
    """For one matrix, in time linear in n. Sturm counts show that the pairs are the wanted ones."""
    n, (first, last) = len(d), subset
    error = 10 * n**0.5 * np.finfo(w.dtype).eps * float(abs(d).max() + 2 * abs(e).max())
    diagonal, squares = (
        move(d, "cpu").tolist(),
        [0.0, *(move(e, "cpu").astype(float) ** 2).tolist()],
    )
    for index, x in (first, float(w[0])), (last, float(w[-1])):
        below, up_to = (_count_below(diagonal, squares, float(x + y)) for y in (-error, error))
        if len(w) != last - first + 1 or not below <= index < up_to:
            return np.array(np.inf)
    residual = ratios.tridiagonal_residual(d, e, w, v) * len(w) / n
    return _worst(w, residual, ratios.orthogonality(v))


def linear(a: Array, b: Array, x: Array) -> Array:
    unit = a.shape[-1] * np.finfo(x.dtype).eps * ratios.norm(a) * ratios.norm(x)
    return ratios.norm(widen(a) @ widen(x) - b) / unit


def pairs_gradient(w: Array, v: Array, grad_w: Array, grad_v: Array, found: Array) -> Array:
    """For real matrices. It is the gradient by A of a pencil too."""
    xp, n, eps = namespace(w), w.shape[-1], np.finfo(w.dtype).eps
    w, v, grad_w, grad_v = map(widen, (w, v, grad_w, grad_v))
    gaps = w[..., None, :] - w[..., None] + xp.diag(xp.full(n, np.inf))
    inner = _adjoint(v) @ grad_v / gaps + grad_w[..., None] * xp.eye(n)
    unit = n * eps * (xp.linalg.norm(grad_w, axis=-1) + _size(grad_v) / _least(abs(gaps)))
    return _size(_hermitian(found - v @ inner @ _adjoint(v))) / unit


class MatrixFunction:
    """f(A) and its gradient, from checked eigenpairs in double precision."""

    def __init__(self, a: Array, solve: Callable, f: Callable, slope: Callable) -> None:
        w, self.v = solve(wide := widen(a))[:2]
        require_accurate(pairs(wide, w, self.v), "the reference of a matrix function")
        xp, self.n, self.eps, self.f = namespace(w), w.shape[-1], np.finfo(a.dtype).eps, f(w)
        run, rise = (x[..., None] - x[..., None, :] for x in (w, self.f))
        close = (abs(run) < _CLOSE) & (abs(rise) < 0.5)  # a projector's step is no slope
        mean = slope((w[..., None] + w[..., None, :]) / 2)
        self.differences = xp.where(close, mean, rise / xp.where(close, 1, run))
        self.steepest = abs(self.differences).max(axis=(-2, -1))
        self.sensitivity = self.steepest * abs(w).max(axis=-1) + abs(self.f).max(axis=-1)

    def error(self, found: Array) -> Array:
        expected = (self.v * self.f[..., None, :]) @ _adjoint(self.v)
        return _size(found - expected) / (self.n * self.eps * self.sensitivity)

    def gradient_error(self, _: Array, cotangent: Array, found: Array) -> Array:
        inner = _adjoint(self.v) @ widen(cotangent) @ self.v * self.differences
        error = _size(_hermitian(found - self.v @ inner @ _adjoint(self.v)))
        unit = max(self.n * self.eps, _SLOPE_EPS) * _size(cotangent)
        return error / (unit * (1 + self.steepest) * (1 + self.sensitivity))


def _count_below(diagonal: list[float], squares: list[float], x: float) -> int:
    count, pivot = 0, 1.0
    for entry, square in zip(diagonal, squares, strict=True):
        pivot = entry - x - square / pivot or -1e-290
        count += pivot < 0
    return count


def _worst(w: Array, *errors: Array) -> Array:
    """Eigenvalues that do not ascend are infinitely wrong."""
    ascends = (w[..., 1:] >= w[..., :-1]).all()
    return np.array([float(x.max()) for x in errors] if ascends else np.inf)


def _adjoint(x: Array) -> Array:
    return x.conj().swapaxes(-1, -2)


def _hermitian(x: Array) -> Array:
    return (x + _adjoint(x)) / 2


def _size(x: Array) -> Array:
    return (abs(x) ** 2).sum(axis=(-2, -1)) ** 0.5


def _least(x: Array) -> Array:
    return x.min(axis=(-2, -1))
