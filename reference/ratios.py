"""The error ratios of the accuracy contract, one for each matrix of a batch.

They are evaluated where the arrays live, in double precision, after scaling by a power of two.
eps is that of the result under test, norms are 1-norms, 0/0 is 0, and a NaN gives infinity.
"""

import numpy as np

from stedc.arrays import namespace
from stedc.arrays import widen as widen
from stedc.records import Array

LIMIT = 10  # no ratio of a solved matrix exceeds this
_RUN = 512  # terms


@np.errstate(all="ignore")
def residual(a: Array, w: Array, v: Array) -> Array:
    """‖A V - V diag(w)‖ / (n eps ‖A‖), for a (..., n, n) with both triangles filled.

    n is the length of w, so for k pairs multiply by k / n.
    """
    if w.size == 0:
        return namespace(w).zeros(w.shape[:-1])
    unit = _unit(w)
    a, w, v = widen(a), widen(w), widen(v)
    exponent = _exponent(abs(_parts(a)).max(axis=-1))
    a, w = _shrink(a, exponent[..., None]), _shrink(w, exponent)
    return _ratio(norm(_product(a, v) - v * w[..., None, :]), unit * norm(a))


@np.errstate(all="ignore")
def tridiagonal_residual(d: Array, e: Array, w: Array, v: Array) -> Array:
    """`residual` in O(n²), for the diagonals d (..., n) and e (..., n - 1)."""
    xp = namespace(w)
    if w.size == 0:
        return xp.zeros(w.shape[:-1])
    unit = _unit(w)
    d, e, w, v = widen(d), widen(e), widen(w), widen(v)
    exponent = _exponent(abs(xp.concatenate([d, e], axis=-1)))
    d, e, w = (_shrink(x, exponent) for x in (d, e, w))
    error, sums = (d[..., None] - w[..., None, :]) * v, abs(d)
    error[..., 1:, :] += e[..., None] * v[..., :-1, :]
    error[..., :-1, :] += e[..., None] * v[..., 1:, :]
    sums[..., 1:] += abs(e)
    sums[..., :-1] += abs(e)
    return _ratio(norm(error), unit * sums.max(axis=-1))


@np.errstate(all="ignore")
def pencil_residual(a: Array, b: Array, w: Array, v: Array, type: int = 1) -> Array:
    """‖A V - B V diag(w)‖ / (n eps ‖A‖ ‖V‖), for a and b (..., n, n) with both triangles filled.

    For type 2 it is ‖A B V - V diag(w)‖ / (n eps ‖A‖ ‖B‖ ‖V‖), and for type 3 the same with B A.
    v is (..., n, k). It grows with the condition of B, so compare it with LAPACK's.
    """
    if w.size == 0:
        return namespace(w).zeros(w.shape[:-1])
    unit = v.shape[-2] * float(np.finfo(w.dtype).eps)
    (a, a_exponent), (b, b_exponent), (v, _) = map(_normalized, (a, b, v))
    w = _shrink(widen(w), a_exponent - b_exponent if type == 1 else a_exponent + b_exponent)
    stretched = v * w[..., None, :]
    if type == 1:
        return _ratio(norm(a @ v - b @ stretched), unit * norm(a) * norm(v))
    product = a @ (b @ v) if type == 2 else b @ (a @ v)
    return _ratio(norm(product - stretched), unit * norm(a) * norm(b) * norm(v))


@np.errstate(all="ignore")
def orthogonality(v: Array) -> Array:
    """‖Vᴴ V - I‖ / (n eps), for v (..., n, k)."""
    xp = namespace(v)
    if v.size == 0:
        return xp.zeros(v.shape[:-2])
    unit, v = v.shape[-2] * float(np.finfo(v.dtype).eps), widen(v)
    return _ratio(norm(_product(v.conj().swapaxes(-1, -2), v) - xp.eye(v.shape[-1])), unit)


@np.errstate(all="ignore")
def eigenvalue_error(w: Array, expected: Array) -> Array:
    """max|w - expected| / (n eps max|expected|), for ascending spectra (..., n)."""
    xp = namespace(w)
    if w.size == 0:
        return xp.zeros(w.shape[:-1])
    unit = _unit(w)
    w, expected = widen(w), widen(xp.asarray(expected))
    exponent = _exponent(abs(expected))
    w, expected = _shrink(w, exponent), _shrink(expected, exponent)
    return _ratio(abs(w - expected).max(axis=-1), unit * abs(expected).max(axis=-1))


def norm(a: Array) -> Array:
    """The 1-norm of each matrix."""
    return abs(a).sum(axis=-2).max(axis=-1)


def _product(a: Array, b: Array) -> Array:
    """In runs. On a large constant block, one long sum would err more than what it measures."""
    product = a[..., :_RUN] @ b[..., :_RUN, :]
    for start in range(_RUN, a.shape[-1], _RUN):
        product += a[..., start : start + _RUN] @ b[..., start : start + _RUN, :]
    return product


def _unit(w: Array) -> float:
    return w.shape[-1] * float(np.finfo(w.dtype).eps)


def _parts(wide: Array) -> Array:
    """Real and imaginary parts side by side: a modulus could overflow."""
    return wide.view(np.float64) if wide.dtype.kind == "c" else wide


def _exponent(sizes: Array) -> Array:
    return namespace(sizes).frexp(sizes.max(axis=-1, keepdims=True))[1]


def _normalized(a: Array) -> tuple[Array, Array]:
    """Matrices as (wide, exponent (..., 1)), with a = wide * 2**exponent and parts below 1."""
    a = widen(a)
    exponent = _exponent(abs(_parts(a)).max(axis=-1))
    return _shrink(a, exponent[..., None]), exponent


def _shrink(wide: Array, exponent: Array) -> Array:
    shrunk = namespace(wide).ldexp(_parts(wide), -exponent)
    return shrunk.view(wide.dtype) if wide.dtype.kind == "c" else shrunk


def _ratio(error: Array, unit: Array) -> Array:
    xp = namespace(error)
    ratio = xp.where(error == 0, 0.0, error / unit)
    return xp.where(xp.isnan(ratio), np.inf, ratio)[()]
