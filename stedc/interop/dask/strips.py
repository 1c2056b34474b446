"""Tasks that turn one triangle's tiles into strips (1, n, width) of the scaled, sorted matrix.

Until they are scaled, entries are only moved, or handled as bits: CuPy's arithmetic would flush
float32 subnormals.
"""

from math import frexp, isfinite

import numpy as np

from stedc.arrays import move, namespace, real_dtype
from stedc.constants import NOT_FINITE, precision
from stedc.interop.dask.steps import steps_of
from stedc.records import Array
from stedc.scaling.sort import row_order
from stedc.status import matrix_name, raise_failure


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


def exponent(
    largest: list[float], finite: list[Array], dtype: np.dtype, index: tuple[int, ...]
) -> int:
    """That of `Scaled`. A bad matrix ends the solve here."""
    if not all(finite):
        raise ValueError(f"a must not contain infs or NaNs, but does in {matrix_name(index)}")
    raise_failure(
        np.full((1,) * len(index), 0 if all(map(isfinite, largest)) else NOT_FINITE), index
    )
    return frexp(max(largest))[1] - precision(dtype).reduction_exponent


def scale(strip: Array, exponent: int, device: str) -> Array:
    return steps_of(device).scale(strip, -exponent)


def measure(strip: Array, span: range) -> list[Array]:
    """What `row_order` needs to know of these columns, on the host."""
    sizes = abs(strip.view(real_dtype(strip.dtype))).reshape(*strip.shape, -1).max(axis=3)
    diagonal = sizes.diagonal(-span.start, 1, 2)
    found = sizes.max(axis=1), diagonal, sizes.min(axis=1) == 0, sizes[:, -1] == 0
    return [move(x.copy(), "cpu") for x in found]


def order(measures: list[list[Array]]) -> Array:
    """`Sorted.rows` of the matrix, (n,) on the host."""
    return row_order(*(np.concatenate(x, axis=1) for x in zip(*measures, strict=True)))[0]


def pick(strip: Array, rows: Array, own: range, span: range, device: str) -> tuple[Array, Array]:
    """The columns of the strip of `own` that belong in the sorted strip of `span`, and where."""
    wanted = rows[span.start : span.stop]
    places = np.flatnonzero((own.start <= wanted) & (wanted < own.stop))
    if keeps_order(rows):
        return places, strip if len(places) else strip[:, :, :0].copy()
    return places, strip[:, move(rows, device)[:, None], move(wanted[places] - own.start, device)]


def gather(picked: list[tuple[Array, Array]], rows: Array, device: str) -> Array:
    """A sorted strip, from what each strip has for it."""
    places, parts = zip(*(x for x in picked if len(x[0])), strict=True)
    if keeps_order(rows):
        return parts[0]
    xp, source = namespace(parts[0]), move(np.argsort(np.concatenate(places)), device)
    return xp.ascontiguousarray(xp.concatenate(parts, axis=2)[:, :, source])


def keeps_order(rows: Array) -> bool:
    return bool((np.diff(rows) > 0).all())


def _adjoint(x: Array) -> Array:
    if x.dtype.kind != "c":
        return x.T
    adjoint = x.T.copy(order="C")
    bits = _bits(adjoint)
    bits[:, 1::2] ^= np.iinfo(bits.dtype).min
    return adjoint


def _bits(x: Array) -> Array:
    return x.view(f"i{real_dtype(x.dtype).itemsize}")
