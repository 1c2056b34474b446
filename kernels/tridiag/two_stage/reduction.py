"""Dense to band to tridiagonal."""

from math import prod
from typing import NamedTuple

from stedc.constants import MAX_BANDWIDTH
from stedc.kernels.common.views import copy_rows
from stedc.kernels.launch import queue
from stedc.kernels.tridiag.reflectors import reflect_blocks, start_factors
from stedc.kernels.tridiag.two_stage.band import reduce_to_band
from stedc.kernels.tridiag.two_stage.chase import chase
from stedc.kernels.tridiag.two_stage.storage import extract_band
from stedc.kernels.tuning import routes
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
        if self.band.rows.shape[2] > z.shape[1]:  # T and the padded Z would raise the peak memory
            return self.band.apply(self.sweeps.apply(z))
        factors = start_factors(self.band.rows, self.band.tau, MAX_BANDWIDTH, self.band.tuning)
        z = self.sweeps.apply(z)
        return self.band.apply(z, factors())


def tridiagonalize(a: Array, vectors: bool, tuning: Tuning) -> Reduction:
    """For n > MAX_BANDWIDTH. Eigenvalues alone take no padded copy, so their workspace is O(n)."""
    batch, n, _ = a.shape
    order = routes.padded_length(batch, n, n, a.dtype, tuning) if vectors else n
    work = a if order == n else copy_rows(a, queue.empty((batch, order, order), a.dtype))
    tau = reduce_to_band(work, tuning)  # which leaves the padding zero
    block = routes.reflector_block(order, MAX_BANDWIDTH, a.itemsize, tuning)
    band = extract_band(work, n, vectors * block)
    if order > n:  # there are so few reflectors that they fit a with their padding
        shape = batch, n - MAX_BANDWIDTH, order
        work = copy_rows(work, a.reshape(-1)[: prod(shape)].reshape(*shape))
    d, e, q = chase(band, vectors, tuning=tuning)
    return Reduction(d, e, None if q is None else BothStagesQ(BandQ(work, tau, tuning), q))
