"""The optional check that an input is Hermitian, and the failing of the matrices that are not."""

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


def reject(result: Result, info: Array) -> Result:
    """Fail, in place, the matrices whose `info` (batch or 1,) is not 0. NOT_FINITE always stays."""
    rejected = (info != SOLVED) & (result.info != NOT_FINITE)
    np.copyto(result.info, info, where=rejected)
    for x in result[:-1]:
        if x is not None:
            x[rejected] = np.nan
    return result
