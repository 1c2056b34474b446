"""Reduction to tridiagonal form by way of a band (LAPACK: sytrd_2stage, hetrd_2stage).

The one-stage reduction reads the trailing matrix once for every column, and this one once for
every `bandwidth` columns. The price is a second back-transformation.
"""

from typing import NamedTuple

from stedc.constants import MAX_BANDWIDTH
from stedc.records import Array, Reduction, Unitary
from stedc.tridiag.two_stage.band import reduce_to_band
from stedc.tridiag.two_stage.chase import chase


class Product(NamedTuple):
    """Q = Q₁ Q₂, for A = Q₁ B Q₁ᴴ and B = Q₂ T Q₂ᴴ."""

    to_band: Unitary
    to_tridiagonal: Unitary

    def apply(self, z: Array) -> Array:
        return self.to_band.apply(self.to_tridiagonal.apply(z))


def tridiagonalize(a: Array, vectors: bool = True, bandwidth: int = 32) -> Reduction:
    """A = Q T Qᴴ for scaled Hermitian a (batch, n, n), which is overwritten."""
    if not 1 <= bandwidth <= MAX_BANDWIDTH:
        raise ValueError(f"bandwidth must be from 1 to {MAX_BANDWIDTH}, got {bandwidth}")
    band, first = reduce_to_band(a, bandwidth, vectors)
    d, e, second = chase(band, vectors)
    return Reduction(d, e, None if first is None or second is None else Product(first, second))
