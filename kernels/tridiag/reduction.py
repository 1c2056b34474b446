"""The reduction as a chain of kernels, each of which hands a smaller matrix to the next."""

from typing import NamedTuple

from stedc.arrays import real_dtype
from stedc.kernels import queue, routes, runtime
from stedc.kernels.tridiag import blocked, direct, panel, resident
from stedc.kernels.tridiag.work import Work
from stedc.records import Array, Reduction


class Reflectors(NamedTuple):
    """Q = H₀ H₁ … Hₙ₋₂, with Hₖ = I - tau[k] v vᴴ and vᴴ in row k."""

    rows: Array  # (batch, n, n)
    tau: Array  # (batch, n)

    def apply(self, z: Array) -> Array:
        batch, n, columns = z.shape
        slab = routes.column_slab(batch, n, columns, self.rows.itemsize, runtime.device())
        if slab is None:
            return blocked.reflect_blocks(self.rows, self.tau, z, routes.REFLECTOR_BLOCK)
        return direct.reflect_columns(self.rows, self.tau, z, slab)


def tridiagonalize(a: Array, vectors: bool = True) -> Reduction:
    batch, n, _ = a.shape
    real, device = real_dtype(a.dtype), runtime.device()
    d, e = queue.empty((batch, n), real), queue.empty((batch, n - 1), real)
    work = Work(a, d, e, queue.empty((batch, n), a.dtype), n)
    start = 0
    while n - start > routes.largest_resident(a.itemsize, device):
        panel.reduce_panel(work, start)
        start += panel.PANEL
    for team, clustered, steps in routes.resident_chain(batch, n - start, a.itemsize, device):
        resident.reduce_columns(work, start, steps, team, clustered)
        start += steps
    return Reduction(d, e, Reflectors(a, work.tau) if vectors else None)
