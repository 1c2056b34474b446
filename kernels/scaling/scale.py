"""Check and scale the input in two passes: a search for its largest entry, then a copy."""

from typing import NamedTuple

from stedc.arrays import real_dtype
from stedc.gpu.operations import Kernel, ceil_div
from stedc.kernels.common.views import triangle
from stedc.kernels.launch import queue
from stedc.kernels.scaling.mirror import mirror_tiles, new_scaled, parts_per_matrix
from stedc.kernels.shapes import Passes
from stedc.kernels.tuning.tuning import Tuning
from stedc.records import Array, Scaled
from stedc.stages import contracts

FILE = "scaling/scale.cu"


class Largest(NamedTuple):
    """The struct of largest.cuh. By default it leaves the matrices' scale as it is."""

    couplings: Array | None = None
    diagonals: Array | None = None
    parts: int = 0


class Order(NamedTuple):
    """The struct of scale.cu. By default it leaves the rows in their order."""

    rows: Array | None = None
    sorts: Array | None = None


def as_source(a: Array, lower: bool, overwrite: bool) -> tuple:
    """The triangle that a kernel reads."""
    batch, n, _ = a.shape
    stored = triangle(a[:, ::-1, ::-1], lower)[0][0] if overwrite and n > 1 else None
    if stored is not None and stored.flags.c_contiguous:
        # A reversed view can only serve as workspace once its entries lie in its own order.
        kernel = Kernel(FILE, "reverse_matrices", (a.dtype,))
        blocks = ceil_div(batch * (n * n // 2), Passes.THREADS)
        queue.launch(kernel, blocks, Passes.THREADS, stored, batch, n * n)
        a = a[:, ::-1, ::-1]
    return triangle(a, lower)


def scale(a: Array, lower: bool, overwrite: bool = False, *, tuning: Tuning) -> Scaled:
    source = as_source(a, lower, overwrite)
    largest, out = find_largest(source, tuning), new_scaled(source, overwrite)
    copy_scaled(source, largest, Order(), out)
    return out


def find_largest(source: tuple, tuning: Tuning) -> Largest:
    (batch, n, _), dtype = source[0][0].shape, source[0][0].dtype
    parts = parts_per_matrix(batch, n, tuning)
    couplings, diagonals = (queue.empty((batch, parts), real_dtype(dtype)) for _ in range(2))
    largest, kernel = Largest(couplings, diagonals, parts), Kernel(FILE, "find_largest", (dtype,))
    queue.launch(kernel, batch * parts, Passes.THREADS, source, n, largest)
    return largest


def copy_scaled(
    source: tuple, largest: Largest, order: Order, out: tuple, lower_only: bool = False
) -> None:
    """Fill the fields of a `Scaled`, whose matrices may be those of the `triangle` itself."""
    (stored, *_), lower, _ = source
    (batch, n, _), dtype, whole = stored.shape, stored.dtype, out[0]
    grid = mirror_tiles(batch, n), Passes.THREADS
    in_two_steps = whole is stored and order.rows is not None
    diagonal = queue.empty((batch, n), real_dtype(dtype)) if in_two_steps else None
    kernel = Kernel(FILE, "scale_and_mirror", (dtype,))
    queue.launch(kernel, *grid, source, n, largest, order, diagonal, lower_only, out)
    if in_two_steps:
        arguments = triangle(whole, not lower), n, order.sorts, diagonal, whole
        queue.launch(Kernel(FILE, "mirror_sorted", (dtype,)), *grid, *arguments)


def times_power_of_two(x: Array, exponent: int) -> Array:
    """For a contiguous x. Unlike CuPy's arithmetic, this reads float32 subnormals."""
    out = queue.empty(x.shape, x.dtype)
    count = x.nbytes // x.itemsize
    kernel = Kernel(FILE, "scale_entries", (x.dtype,))
    queue.launch(kernel, ceil_div(count, Passes.THREADS), Passes.THREADS, x, count, exponent, out)
    return out


def scale_band(band: Array) -> Scaled:
    batch, n, width = band.shape
    out = queue.allocate(contracts.scaled(band))
    kernel = Kernel(FILE, "scale_band", (band.dtype,))
    queue.launch(kernel, batch, Passes.THREADS, band, n, width, out)
    return out
