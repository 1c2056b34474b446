"""Band to tridiagonal form: a block to each position of a sweep, as far as the card has room."""

from stedc.arrays import real_dtype
from stedc.constants import MAX_BANDWIDTH
from stedc.kernels.launch import queue
from stedc.kernels.launch.operations import Kernel, ceil_div
from stedc.kernels.launch.source import constants
from stedc.kernels.tridiag.two_stage.sweeps import Sweeps, factor_sweeps, new_sweep_blocks
from stedc.kernels.tuning.tuning import Tuning
from stedc.records import Array, Reduction

FILE = "tridiag/two_stage/chase.cu"
CUDA = constants(FILE)
WINDOW, SCRATCH = CUDA.WINDOW_ENTRIES, CUDA.SHARED_ENTRIES


def chase(band: Array, vectors: bool = True, *, tuning: Tuning) -> Reduction:
    return chase_sweeps(band, band.shape[1] - 1, vectors, tuning)[0]


def chase_sweeps(
    band: Array, sweeps: int, vectors: bool, tuning: Tuning
) -> tuple[Reduction, Array | None]:
    """The first `sweeps` sweeps and, unless those are all, the band that they leave."""
    (batch, n, width), dtype, device = band.shape, band.dtype, tuning.device
    d, e = (queue.empty((batch, length), real_dtype(dtype)) for length in (sweeps + 1, sweeps))
    kept = new_sweep_blocks(batch, n, sweeps, dtype) if vectors else None
    rest = queue.zeros((batch, n - sweeps, 2 * MAX_BANDWIDTH), dtype) if sweeps < n - 1 else None
    positions = max(1, ceil_div(n - 1, MAX_BANDWIDTH))
    # With an odd number of blocks, a block's positions take turns.
    blocks = positions if positions <= device.multiprocessors else (device.multiprocessors - 1) | 1
    each = ceil_div(positions, blocks)
    on_chip = min(each, (device.shared_bytes // dtype.itemsize - SCRATCH) // WINDOW)
    shared = (SCRATCH + on_chip * WINDOW) * dtype.itemsize
    kernel = Kernel(FILE, "chase", (dtype,), cooperative=blocks > 1)
    teams = min(batch, device.multiprocessors // blocks) if blocks > 1 else batch
    for first in range(0, batch, teams):
        some, count = slice(first, first + teams), min(teams, batch - first)
        spilled = queue.empty((count, positions, WINDOW), dtype) if on_chip < each else None
        inboxes = queue.zeros((count, positions, CUDA.INBOX_ENTRIES), dtype)
        out = tuple(None if x is None else x[some] for x in (d, e, kept, rest))
        arguments = band[some], n, width, sweeps, blocks, on_chip, spilled, inboxes, out
        queue.launch(kernel, count * blocks, CUDA.THREADS, *arguments, shared=shared)
    return Reduction(
        d, e, None if kept is None else Sweeps(factor_sweeps(kept), sweeps, tuning)
    ), rest
