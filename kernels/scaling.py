"""Launches scaling.cu."""

from collections.abc import Sequence

import numpy as np

from stedc.arrays import real_dtype
from stedc.kernels import queue
from stedc.kernels.operations import Kernel, ceil_div
from stedc.kernels.tuning.tuning import Tuning
from stedc.records import Array, Scaled, Solved, Torn
from stedc.status import Solution

THREADS, WARPS, TILE = 256, 8, 32


def strided(a: Array) -> tuple:
    """a (batch, rows, columns) as the struct Strided."""
    return a, *(stride // a.itemsize for stride in a.strides)


def triangle(a: Array, lower: bool) -> tuple:
    """One triangle of a (batch, n, n) as the struct Triangle."""
    transposed = abs(a.strides[1]) < abs(a.strides[2])
    return strided(a.swapaxes(1, 2) if transposed else a), lower != transposed, transposed


def parts_per_matrix(batch: int, n: int, tuning: Tuning) -> int:
    """How many blocks share a matrix's rows, so that a search through them fills the card."""
    return min(
        ceil_div(n, WARPS),
        ceil_div(tuning.scan_blocks_per_sm * tuning.device.multiprocessors, batch),
    )


def mirror_tiles(batch: int, n: int) -> int:
    """The blocks of a pass that takes a tile of one triangle each."""
    side = ceil_div(n, TILE)
    return batch * side * (side + 1) // 2


def new_scaled(source: tuple, overwrite: bool) -> Scaled:
    """Memory for the whole matrices of a `triangle`: its own if that is allowed and possible."""
    stored = source[0][0]
    return Scaled(
        stored
        if overwrite and stored.flags.c_contiguous
        else queue.empty(stored.shape, stored.dtype),
        queue.empty(len(stored), np.int32),
        queue.empty(len(stored), np.int32),
    )


def scale(a: Array, lower: bool, overwrite: bool = False, *, tuning: Tuning) -> Scaled:
    batch, n, _ = a.shape
    if (
        overwrite
        and n > 1
        and (stored := triangle(a[:, ::-1, ::-1], lower)[0][0]).flags.c_contiguous
    ):
        # A reversed view can only serve as workspace once its entries lie in its own order.
        blocks = ceil_div(batch * (n * n // 2), THREADS)
        queue.launch(
            Kernel("scaling.cu", "reverse_matrices", (a.dtype,)),
            blocks,
            THREADS,
            stored,
            batch,
            n * n,
        )
        a = a[:, ::-1, ::-1]
    source, parts = triangle(a, lower), parts_per_matrix(batch, n, tuning)
    largest = queue.empty((batch, parts), real_dtype(a.dtype))
    kernel = Kernel("scaling.cu", "find_largest", (a.dtype,))
    queue.launch(kernel, batch * parts, THREADS, source, n, parts, largest)

    out, kernel = (
        new_scaled(source, overwrite),
        Kernel("scaling.cu", "scale_and_mirror", (a.dtype,)),
    )
    queue.launch(kernel, mirror_tiles(batch, n), THREADS, source, n, parts, largest, out)
    return out


def times_power_of_two(x: Array, exponent: int) -> Array:
    """For a contiguous x. Unlike CuPy's arithmetic, this reads float32 subnormals."""
    out = queue.empty(x.shape, x.dtype)
    count = x.nbytes // x.itemsize
    kernel = Kernel("scaling.cu", "scale_entries", (x.dtype,))
    queue.launch(kernel, ceil_div(count, THREADS), THREADS, x, count, exponent, out)
    return out


def finish(solved: Solved, scalings: Sequence[Scaled | Torn]) -> Solution:
    w, v, converged = solved
    batch, k = w.shape
    n = k if v is None else v.shape[1]
    upside_down = v is not None and v.strides[1] < 0 and queue.is_whole(v[:, ::-1])
    if v is not None:
        v = v[:, ::-1] if upside_down else contiguous(v, v.dtype)
    out = Solution(queue.empty(w.shape, w.dtype), v, queue.empty(batch, np.int32))
    first, second, *_ = *((x.exponent, x.info) for x in scalings), (None, None)
    kernel = Kernel("scaling.cu", "finish", (w.dtype if v is None else v.dtype,))
    blocks = batch if v is None else batch * ceil_div(k, 32)
    arguments = w, w.strides[0] // w.itemsize, converged, first, second, n, k, upside_down, out
    queue.launch(kernel, blocks, strip_threads(n), *arguments)
    return out


def strip_threads(n: int) -> int:
    """Of a block that passes down 32 columns of n rows."""
    return min(THREADS, 32 * ceil_div(n, 32))


def contiguous(x: Array, dtype: np.dtype) -> Array:
    """x (batch, rows, columns) itself if it is contiguous and of that dtype; otherwise a copy."""
    return x if queue.is_whole(x) and x.dtype == dtype else copy_rows(x, dtype)


def copy_rows(x: Array, dtype: np.dtype) -> Array:
    batch, rows, columns = x.shape
    out = queue.empty(x.shape, dtype)
    kernel = Kernel("scaling.cu", "copy_rows", (x.dtype, dtype))
    blocks = ceil_div(batch * rows, WARPS)
    queue.launch(kernel, blocks, THREADS, strided(x), batch * rows, rows, columns, out)
    return out
