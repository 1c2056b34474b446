"""The first and the last stage: check and scale the input, and undo that on the result."""

from collections.abc import Sequence

import numpy as np

from stedc.arrays import namespace
from stedc.records import Array, Scaled, Solved, Torn
from stedc.status import NO_CONVERGENCE, NOT_FINITE, OVERFLOW, SOLVED, Solution


def negligible(dtype: np.dtype) -> float:
    """Entries of a scaled matrix up to this size count as zero.

    It is far below rounding, yet large enough that sums of such squares do not underflow.
    """
    return 2.0**-40 if np.finfo(dtype).bits == 32 else 2.0**-200


def top_exponent(dtype: np.dtype) -> int:
    """Entries below 2**this are the largest whose products cannot overflow in 32 rows."""
    return np.finfo(dtype).maxexp // 2 - 9


def normalize(x: Array, top: int = 0) -> tuple[Array, Array, Array]:
    """Real rows x (batch, m) as (y, exponent, info), with x = y * 2**exponent and max|y| in [½, 1).

    With `top`, that range is 2**top times higher.
    y takes the place of x. A row that is not finite becomes zero, so no later stage meets a NaN.
    """
    largest = np.abs(x).max(axis=1)
    finite = np.isfinite(largest)
    exponent = np.frexp(np.where(finite, largest, 0))[1] - top
    y = np.ldexp(x, -exponent[:, None], out=x)
    y[~finite] = 0
    return y, exponent, np.where(finite, SOLVED, NOT_FINITE).astype(np.int32)


def scale(a: Array, lower: bool, overwrite: bool = False) -> Scaled:
    """The Hermitian matrices that one triangle of a (batch, n, n) stands for, scaled."""
    return scale_in_place(hermitian(a, lower, overwrite))


def hermitian(a: Array, lower: bool, overwrite: bool = False) -> Array:
    """The matrices that one triangle of a (batch, n, n) stands for, contiguous."""
    n = a.shape[1]
    read = np.tri(n, dtype=bool) if lower else np.tri(n, dtype=bool).T
    if overwrite and (unreversed := a[:, ::-1, ::-1]).flags.c_contiguous:
        unreversed[...], a = a, unreversed
    full = a if overwrite and a.flags.c_contiguous else a.copy()
    np.copyto(full, a.mT.conj(), where=~read)
    diagonal = np.arange(n)
    full[:, diagonal, diagonal] = full[:, diagonal, diagonal].real
    return full


def times_power_of_two(x: Array, exponent: Array) -> Array:
    """x * 2**exponent, real or complex, also where the power itself would overflow."""
    if x.dtype.kind != "c":
        return np.ldexp(x, exponent)
    result = np.ldexp(x.real, exponent).astype(x.dtype)
    result.imag = np.ldexp(x.imag, exponent)
    return result


def largest_part(x: Array) -> Array:
    """max(|re|, |im|) of each entry: a modulus could overflow."""
    return np.maximum(abs(x.real), abs(x.imag))


def scale_band(band: Array) -> Scaled:
    """The band matrices (batch, n, b + 1), scaled, with zeros in the corner outside them."""
    _, n, width = band.shape
    inside = np.arange(n)[:, None] + np.arange(width) < n
    clean = np.ascontiguousarray(np.where(inside, band, 0))
    clean[:, :, 0] = band[:, :, 0].real
    return scale_in_place(clean)


def scale_in_place(a: Array, top: int = 0) -> Scaled:
    parts, exponent, info = normalize(a.reshape(len(a), -1).view(a.real.dtype), top)
    return Scaled(parts.view(a.dtype).reshape(a.shape), exponent, info)


def finish(solved: Solved, scalings: Sequence[Scaled | Torn]) -> Solution:
    """Scale w back, orient v, set `info`, and fill the failed matrices with NaN."""
    exponent: Array = np.sum([scaling.exponent for scaling in scalings], axis=0, dtype=np.int32)
    with np.errstate(over="ignore"):
        w = np.ldexp(solved.w, exponent[:, None])
    info = np.select(
        [
            np.any([scaling.info for scaling in scalings], axis=0),
            solved.converged == 0,
            ~np.isfinite(w).all(axis=1),
        ],
        [NOT_FINITE, NO_CONVERGENCE, OVERFLOW],
        SOLVED,
    ).astype(np.int32)
    w[info != SOLVED] = np.nan
    if solved.v is None:
        return Solution(w, None, info)
    v = orient(np.ascontiguousarray(solved.v))
    v[info != SOLVED] = np.nan
    return Solution(w, v, info)


@np.errstate(invalid="ignore")  # a swapped stage may have left NaN
def orient(v: Array) -> Array:
    """Make the first entry of each column of v (batch, n, k) real and not negative, in place."""
    xp, first = namespace(v), v[:, :1].copy()
    if v.dtype.kind != "c":
        v *= xp.where(first < 0, -1, 1).astype(v.dtype)
        return v
    # Dividing by the larger part first keeps a tiny entry's phase.
    larger = xp.maximum(abs(first.real), abs(first.imag))
    turns = larger >= np.finfo(v.dtype).tiny
    divisor = xp.where(turns, larger, 1)
    direction = xp.where(turns, first.real / divisor - 1j * (first.imag / divisor), 1)
    v *= (direction / abs(direction)).astype(v.dtype)
    v[:, :1] = larger * abs(direction)
    return v
