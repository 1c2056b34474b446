"""Judges of the two halves of a two-stage reduction, and of the scaling of band input."""

import numpy as np

from stedc.records import Array, Scaled
from stedc.reference.checks.judges import dense
from stedc.reference.checks.judges.errors import Errors, hermitian, holds
from stedc.reference.checks.judges.truth import Truth, true_spectrum
from stedc.reference.ratios import widen
from stedc.solvers.band import lower_triangles


def expand(band: Array) -> Array:
    """The Hermitian matrices (batch, n, n) that a band (batch, n, b + 1) stands for."""
    return hermitian(lower_triangles(band))


def scale_band(band: Array, scaled: Scaled) -> Errors:
    """For a band that is finite wherever it is read."""
    errors = dense.scale(expand(band), scaled._replace(a=expand(scaled.a)))
    shaped = holds(scaled.a.shape == band.shape, _is_clean(scaled.a))
    return errors | {"invariants": errors["invariants"] + shaped}


def to_band(a: Array, band: Array, q: Array) -> Errors:
    """For scaled a, and Q as explicit matrices."""
    return dense.similarity(a, widen(expand(band)), q) | {"invariants": holds(_is_clean(band))}


def chase(band: Array, d: Array, e: Array, q: Array, truth: Truth = true_spectrum) -> Errors:
    """For a scaled band, and Q as explicit matrices."""
    return dense.tridiagonalize(expand(band), d, e, q, truth)


def _is_clean(band: Array) -> bool:
    """Whether the diagonal is real, and the corner outside the matrix is zero."""
    _, n, width = band.shape
    outside = np.arange(n)[:, None] + np.arange(width) >= n
    return not band[:, outside].any() and not band[:, :, 0].imag.any()
