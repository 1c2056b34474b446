"""The two checks that an input is Hermitian, and the failing of the matrices that are not."""

import numpy as np

from stedc.constants import NOT_FINITE, NOT_HERMITIAN, SOLVED
from stedc.records import Array
from stedc.scaling.powers import largest_part, times_power_of_two
from stedc.status import Result


@np.errstate(all="ignore")
def check_symmetry(a: Array, atol: float, rtol: float) -> Array:
    """`info` for a (batch, n, n): whether it is finite, and max|a - aᴴ| <= atol + rtol max|a|."""
    largest = largest_part(a).max(axis=(1, 2))
    # Only huge matrices are scaled, so that no difference or modulus overflows.
    exponent = np.where(largest > np.finfo(a.dtype).max / 4, -2, 0).astype(np.int32)
    a = times_power_of_two(a, exponent[:, None, None])
    skew, size = (abs(x).max(axis=(1, 2)).astype(np.float64) for x in (a - a.mT.conj(), a))
    failures = [~np.isfinite(largest), skew > np.ldexp(atol, exponent) + rtol * size]
    return np.select(failures, [NOT_FINITE, NOT_HERMITIAN], SOLVED).astype(np.int32)


@np.errstate(all="ignore")
def check_hermitian(a: Array, eps: float) -> Array:
    """`info` for a (batch, n, n), whose entries have that eps: whether it is Hermitian at all."""
    empty = [~np.tril(x, -1).any(axis=(1, 2)) for x in (a, a.mT)]
    skewed = (skew_over_tolerance(a, eps) > 1).any(axis=(1, 2)) | (empty[0] != empty[1])
    failures = [~np.isfinite(a).all(axis=(1, 2)), skewed]
    return np.select(failures, [NOT_FINITE, NOT_HERMITIAN], SOLVED).astype(np.int32)


@np.errstate(all="ignore")
def skew_over_tolerance(a: Array, eps: float) -> Array:
    """|a[i, j] - conj(a[j, i])| over max(√eps √(r[i] r[j]), n eps max|a|), for a (..., n, n).

    r[i] is the largest entry of row and column i. Beside the largest entry of all, a penalty would
    hide any mistake. The second term is for what the arithmetic that formed a may have left, so
    its eps is at most that of single precision.
    """
    sizes = largest_part(a).max(axis=-1), largest_part(a).max(axis=-2)
    rows = np.maximum(*sizes).astype(float)
    roots, arithmetic = np.sqrt(rows), a.shape[-1] * min(eps, 2.0**-23)
    tolerance = eps**0.5 * roots[..., None] * roots[..., None, :]
    np.maximum(tolerance, arithmetic * rows.max(axis=-1)[..., None, None], out=tolerance)
    skew = largest_part(a - a.mT.conj())
    return np.divide(skew, tolerance, where=skew != 0, out=np.zeros_like(tolerance))


def reject(result: Result, info: Array) -> Result:
    """Fail, in place, the matrices whose `info` (batch or 1,) is not 0. NOT_FINITE always stays."""
    rejected = (info != SOLVED) & (result.info != NOT_FINITE)
    np.copyto(result.info, info, where=rejected)
    for x in result[:-1]:
        if x is not None:
            x[rejected] = np.nan
    return result
