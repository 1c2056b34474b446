"""Exact scaling by powers of two."""

import numpy as np

from stedc.constants import NOT_FINITE, SOLVED
from stedc.records import Array


def normalize(x: Array, top: int | Array = 0) -> tuple[Array, Array, Array]:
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
