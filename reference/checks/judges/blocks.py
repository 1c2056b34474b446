"""Judges of the tear, of the leaves, and of a level of merges as a whole."""

import numpy as np

from stedc.constants import PADDING
from stedc.records import Array, Spectrum, Torn
from stedc.reference.checks.judges.errors import (
    Errors,
    ascends,
    block_error,
    dense_tridiagonal,
    eps_of,
    holds,
    orthogonality,
    per_size,
    worst,
)
from stedc.reference.ratios import widen


def tear(d: Array, e: Array, torn: Torn) -> Errors:
    """Mend the tears: that must give the scaled T, and after it a padding that sorts last."""
    (batch, n), leaf = d.shape, torn.d.shape[1]
    mended_d, mended_e = (x.astype(np.float64).reshape(batch, -1) for x in (torn.d, torn.e))
    tears = np.arange(leaf, mended_d.shape[1], leaf)
    coupling, tilt = np.abs(mended_e[:, tears - 1]), widen(torn.tilt).reshape(batch, -1)[:, :-1]
    mended_d[:, tears - 1] += coupling * tilt
    mended_d[:, tears] += coupling / tilt
    mended = np.concatenate([mended_d[:, :n], mended_e[:, : n - 1]], axis=1)
    scaled = np.ldexp(widen(np.concatenate([d, e], axis=1)), -torn.exponent[:, None])
    padded = mended_d[:, n:] >= 3, mended_e[:, n - 1 :] == 0
    return {
        "entries": worst(mended - scaled) / eps_of(d),
        "invariants": holds(np.abs(scaled) < 1, *padded, torn.info == 0),
    }


def leaves(torn: Torn, spectrum: Spectrum, v: Array) -> Errors:
    ends = per_size(spectrum.ends - v[:, [0, -1]], v.shape[1], eps_of(v))
    return _eigenpairs(dense_tridiagonal(torn.d, torn.e[:, :-1]), spectrum.w, v) | {
        "end rows": ends,
        "invariants": holds(ascends(spectrum.w), spectrum.converged),
    }


def merge(
    halves_w: Array, halves_v: Array, coupling: Array, tilt: Array, w: Array, v: Array
) -> Errors:
    """(w, v) as eigenpairs of the matrices that the halves stand for, with the tear undone."""
    half, wide = halves_w.shape[1], widen(halves_v)
    blocks = (wide * halves_w[:, None]) @ wide.mT
    t = np.zeros(v.shape)
    t[:, :half, :half], t[:, half:, half:] = blocks[0::2], blocks[1::2]
    seam = slice(half - 1, half + 1)
    t[:, seam, seam] += np.transpose(
        [[abs(coupling) * tilt, coupling], [coupling, abs(coupling) / tilt]]
    )
    return _eigenpairs(t, w, v)


def tears(torn: Torn, half: int) -> tuple[Array, Array]:
    """The entry torn between each pair of blocks of size `half`, and the tear's tilt."""
    tilts = torn.tilt.reshape(-1, 2, half // torn.e.shape[1])
    return torn.e.reshape(-1, 2, half)[:, 0, -1], tilts[:, 0, -1]


def _eigenpairs(t: Array, w: Array, v: Array) -> Errors:
    own = np.where(t > PADDING - 1, 0, t)  # the padding would hide errors behind its norm
    return {
        "residual": block_error(t @ v - widen(v) * w[:, None], own, eps_of(w)),
        "orthogonality": orthogonality(v),
    }
