"""Dense to band to tridiagonal."""

from typing import NamedTuple

from stedc.constants import MAX_BANDWIDTH
from stedc.kernels.tridiag.reflectors import reflect_blocks, start_factors
from stedc.kernels.tridiag.two_stage.band import reduce_to_band
from stedc.kernels.tridiag.two_stage.chase import chase
from stedc.kernels.tridiag.two_stage.storage import extract_band
from stedc.kernels.tuning.tuning import Tuning
from stedc.records import Array, Reduction, Unitary


class BandQ(NamedTuple):
    rows: Array  # (batch, reflectors, n): row k is vᴴ, with its 1 in column k + MAX_BANDWIDTH
    tau: Array
    tuning: Tuning

    def apply(self, z: Array, t: Array | None = None) -> Array:
        return reflect_blocks(self.rows, self.tau, t, z, MAX_BANDWIDTH, self.tuning)


class BothStagesQ(NamedTuple):
    band: BandQ
    sweeps: Unitary

    def apply(self, z: Array) -> Array:
        factors = start_factors(self.band.rows, self.band.tau, MAX_BANDWIDTH, self.band.tuning)
        z = self.sweeps.apply(z)
        return self.band.apply(z, factors())


def tridiagonalize(a: Array, vectors: bool, tuning: Tuning) -> Reduction:
    """For n > MAX_BANDWIDTH."""
    tau, block = reduce_to_band(a, tuning), tuning.band_reflector_block
    d, e, q = chase(extract_band(a, vectors * block), vectors, tuning=tuning)
    return Reduction(d, e, None if q is None else BothStagesQ(BandQ(a, tau, tuning), q))
