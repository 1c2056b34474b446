"""Tasks that turn one triangle's tiles into scaled strips (1, n, width) of the whole matrix.

Until they are scaled, entries are only moved, or handled as bits: CuPy's arithmetic would flush
float32 subnormals.
"""

from math import frexp, isfinite

import numpy as np

from stedc.arrays import move, namespace, real_dtype
from stedc.constants import NOT_FINITE
from stedc.interop.dask.steps import steps_of
from stedc.records import Array
from stedc.status import check_chunk, matrix_name


def assemble(tiles: list[Array], j: int, lower: bool, dtype: np.dtype, device: str) -> Array:
    """Strip j. Each tile is the strip's own, or its mirror image in the triangle that is read."""
    tiles = [move(x.astype(dtype, copy=False), device) for x in tiles]
    xp = namespace(tiles[j])
    parts = [x if (i > j) == lower else _adjoint(x) for i, x in enumerate(tiles)]
    own, k = tiles[j], xp.arange(len(tiles[j]))
    parts[j] = xp.where(k[:, None] > k if lower else k[:, None] < k, own, _adjoint(own))
    if dtype.kind == "c":
        parts[j].imag[k, k] = 0
    return xp.ascontiguousarray(xp.concatenate(parts))[None]


def largest(strip: Array) -> float:
    """Of the real and imaginary parts, in magnitude. As bits, NaN is the largest."""
    bits = _bits(strip)
    found = int((bits & np.iinfo(bits.dtype).max).max())
    return float(np.array(found, bits.dtype).view(real_dtype(strip.dtype)))


def exponent(largest: list[float], finite: list[Array], index: tuple[int, ...]) -> int:
    """The power of two that takes all entries below 1. A bad matrix ends the solve here."""
    if not all(finite):
        raise ValueError(f"a must not contain infs or NaNs, but does in {matrix_name(index)}")
    check_chunk(np.full((1,) * len(index), 0 if all(map(isfinite, largest)) else NOT_FINITE), index)
    return frexp(max(largest))[1]


def scale(strip: Array, exponent: int, device: str) -> Array:
    return steps_of(device).scale(strip, -exponent)


def _adjoint(x: Array) -> Array:
    if x.dtype.kind != "c":
        return x.T
    adjoint = x.T.copy(order="C")
    bits = _bits(adjoint)
    bits[:, 1::2] ^= np.iinfo(bits.dtype).min
    return adjoint


def _bits(x: Array) -> Array:
    return x.view(f"i{real_dtype(x.dtype).itemsize}")
