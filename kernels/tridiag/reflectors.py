"""Back-transformation by blocks of reflectors, in GEMMs (LAPACK: ormtr, unmtr)."""

from collections.abc import Callable

from stedc.gpu.operations import Kernel, ceil_div
from stedc.kernels.common.products import gemm, gemm_in_runs
from stedc.kernels.common.views import can_stand_as, contiguous, copy_rows, strided
from stedc.kernels.launch import queue
from stedc.kernels.shapes import Gram
from stedc.kernels.tridiag.slabs import factor_blocks, reflect_slabs
from stedc.kernels.tuning import routes
from stedc.kernels.tuning.layouts import Tile
from stedc.kernels.tuning.tuning import Tuning
from stedc.records import Array
from stedc.tridiag.runs import gram_run

THREADS, WARPS = 256, 8


def start_factors(
    reflectors: Array,
    tau: Array,
    bandwidth: int,
    tuning: Tuning,
    columns: int | None = None,
    step: int | None = None,
) -> Callable[[], Array | None]:
    """Starts on the T of `reflect_blocks`, if that pays. Returns the join of `queue.beside`.

    Z is expected to have that many `columns`, or to be square.
    """
    (batch, _, n), dtype = reflectors.shape, reflectors.dtype
    if n < tuning.forks_from:
        return lambda: None
    if step or not routes.reflector_tile(batch, n, columns or n, dtype, tuning):
        return queue.beside(_factors, reflectors, tau, bandwidth, tuning)
    blocks = batch * ceil_div(columns or n, Tile.rows(dtype))
    if blocks > tuning.forked_blocks_per_sm * tuning.device.multiprocessors:
        return lambda: None
    return queue.beside(factor_blocks, reflectors[:, : n - bandwidth], tau)


def _factors(reflectors: Array, tau: Array, bandwidth: int, tuning: Tuning) -> Array:
    _, count, n = reflectors.shape
    block = routes.reflector_block(n, bandwidth, reflectors.itemsize, tuning)
    total = min(count, n - bandwidth)
    return triangular_factors(gram_matrices(reflectors[:, :total], block), tau, total)


def reflect_blocks(
    reflectors: Array,
    tau: Array,
    t: Array | None,
    z: Array,
    bandwidth: int,
    tuning: Tuning,
    step: int | None = None,
) -> Array:
    """Q z as (I - V T Vᴴ) z for each block of reflectors, from the last.

    Row k of `reflectors` is vᴴ, with its 1 in column k + bandwidth. It may be padded with zeros.
    With a `step`, which divides the usual block, only that many reflectors act together.
    """
    (batch, n, columns), dtype = z.shape, reflectors.dtype
    shape = batch, reflectors.shape[2], routes.padded_length(batch, n, columns, dtype, tuning)
    if shape == z.shape:
        return _reflect(reflectors, tau, t, contiguous(z, dtype), bandwidth, tuning, step)
    padded = _reflect(
        reflectors, tau, t, copy_rows(z, queue.empty(shape, dtype)), bandwidth, tuning, step
    )
    return copy_rows(padded, z if can_stand_as(z, dtype) else queue.empty(z.shape, dtype))


def _reflect(
    reflectors: Array,
    tau: Array,
    t: Array | None,
    z: Array,
    bandwidth: int,
    tuning: Tuning,
    step: int | None,
) -> Array:
    batch, n, columns = z.shape
    total = min(reflectors.shape[1], n - bandwidth)
    if total < 1:
        return z
    if not step and (tile := routes.reflector_tile(batch, n, columns, z.dtype, tuning)):
        rows = reflectors[:, :total]
        if t is None or t.shape[2] != Tile.rows(z.dtype):  # it was started for other columns
            t = factor_blocks(rows, tau)
        reflect_slabs(rows, t, z, tile)
        return z
    t = _factors(reflectors, tau, bandwidth, tuning) if t is None else t
    block = t.shape[2]
    step = step or block
    zeros = bandwidth // 4 * 4  # as many as can be left out while the rows stay aligned
    dots, weighted = (queue.empty((batch, step, columns), z.dtype) for _ in range(2))
    for start in reversed(range(0, total, step)):
        v = reflectors[:, start : min(start + step, total), start + zeros :]
        (_, count, length), rows = v.shape, z[:, start + zeros :]
        own = slice(start % block, start % block + count)  # their T is a square on the diagonal
        own_t, left, right = t[:, start // block, own, own], v, dots[:, :count]
        gemm_in_runs(v, rows, right, n, tuning=tuning)
        if length < columns:  # T goes to the smaller factor
            queue.gemm(own_t, v, left := weighted[:, :count, :length], "CN")
        else:
            queue.gemm(own_t, dots[:, :count], right := weighted[:, :count])
        gemm(left, right, rows, "CN", -1, 1, tuning=tuning)
    return z


def gram_matrices(reflectors: Array, block: int) -> Array:
    """The upper triangle of Vᴴ V for each `block` rows of (batch, count, n)."""
    (batch, count, n), side = reflectors.shape, block // Gram.SIDE
    gram = queue.empty((batch, ceil_div(count, block), block, block), reflectors.dtype)
    kernel = Kernel("tridiag/gram.cu", "gram_matrices", (gram.dtype,))
    tiles = batch * gram.shape[1] * side * (side + 1) // 2
    queue.launch(
        kernel, tiles, Gram.THREADS, strided(reflectors), count, n, block, gram_run(n), gram
    )
    return gram


def triangular_factors(gram: Array, tau: Array, reflectors: int) -> Array:
    """Each T, from the upper triangles of the Gram matrices (batch, blocks, block, block)."""
    batch, blocks, block, _ = gram.shape
    t = queue.empty(gram.shape, gram.dtype)
    kernel = Kernel("tridiag/reflectors.cu", "triangular_factors", (gram.dtype, block))
    arguments = gram, tau, tau.strides[0] // tau.itemsize, reflectors, t
    queue.launch(kernel, batch * blocks * block // WARPS, THREADS, *arguments)
    return t
