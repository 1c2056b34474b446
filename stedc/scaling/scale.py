"""The first stage: complete the input from one triangle, check it and scale it."""

import numpy as np

from stedc.constants import DWARFS_BITS, precision
from stedc.records import Array, Scaled
from stedc.scaling.powers import largest_part, normalize


def scale(a: Array, lower: bool, overwrite: bool = False) -> Scaled:
    """The Hermitian matrices that one triangle of a (batch, n, n) stands for, scaled."""
    a = hermitian(a, lower, overwrite)
    return scale_in_place(a, _top_exponents(a, np.eye(a.shape[1], dtype=bool)))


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


def scale_band(band: Array) -> Scaled:
    """The band matrices (batch, n, b + 1), scaled, with zeros in the corner outside them."""
    _, n, width = band.shape
    inside = np.arange(n)[:, None] + np.arange(width) < n
    clean = np.ascontiguousarray(np.where(inside, band, 0))
    clean[:, :, 0] = band[:, :, 0].real
    return scale_in_place(clean, _top_exponents(clean, np.arange(width) == 0))


def _top_exponents(a: Array, is_diagonal: Array) -> Array:
    """What each matrix is scaled to. A penalty is lifted, or the rest would become negligible."""
    limits, sizes = precision(a.dtype), largest_part(a)
    diagonal, coupling = (
        sizes.max((1, 2), where=x, initial=0) for x in (is_diagonal, ~is_diagonal)
    )
    gap = np.frexp(diagonal)[1] - np.frexp(coupling)[1]
    dwarfs = (diagonal > coupling) & (coupling > 0) & (gap >= limits.penalty_exponent + DWARFS_BITS)
    return (limits.reduction_exponent + limits.penalty_exponent * dwarfs).astype(np.int32)


def scale_in_place(a: Array, top: int | Array) -> Scaled:
    parts, exponent, info = normalize(a.reshape(len(a), -1).view(a.real.dtype), top)
    return Scaled(parts.view(a.dtype).reshape(a.shape), exponent, info)
