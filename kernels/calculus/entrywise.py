"""Plain steps on batches of matrices of any shape and strides, for the formulas around a solve."""

from typing import NamedTuple

import numpy as np

from stedc.gpu.operations import Kernel, ceil_div
from stedc.kernels.calculus.algebra import as_matrices
from stedc.kernels.common import products
from stedc.kernels.common.views import strided
from stedc.kernels.launch import queue
from stedc.kernels.tuning import families
from stedc.records import Array

FILE = "calculus/entrywise.cu"
THREADS = 256
# A product with a side this narrow would fill a third of cuBLAS's smallest tile, or less. It gets a
# thread for each entry, unless its sums are too long for one thread.
NARROW_SIDE, NARROW_TERMS = 12, 256
ROWS_PER_THREAD = 32  # of a column, beyond which the next larger team takes it


class View(NamedTuple):
    """Matrices (batch, rows, columns), or their adjoints."""

    stored: Array
    is_adjoint: bool = False

    @property
    def adjoint(self) -> "View":
        return View(self.stored, not self.is_adjoint)

    @property
    def shape(self) -> tuple[int, ...]:
        batch, *sides = self.stored.shape
        return batch, *sides[:: -1 if self.is_adjoint else 1]


def packed(x: View | None) -> tuple:
    """The struct View."""
    if x is None:
        return as_matrices(None), 0
    return strided(x.stored.swapaxes(1, 2) if x.is_adjoint else x.stored), int(x.is_adjoint)


def packed_rows(x: Array | None) -> tuple:
    """A batch of numbers or of rows as the struct View."""
    return as_matrices(x), 0


def launch(
    file: str, name: str, out: Array, *arguments: object, types: tuple[np.dtype, ...] = ()
) -> Array:
    """A kernel with a thread for each entry of `out`, which is its last parameter.

    Its template parameters are `types`, or else the type of `out`.
    """
    batch, rows, columns = out.shape
    kernel = Kernel(file, name, types or (out.dtype,))
    extent = batch * rows * columns, rows, columns
    queue.launch(kernel, ceil_div(extent[0], THREADS), THREADS, extent, *arguments, out)
    return out


def multiply(a: View, b: View, onto: View | None = None, alpha: float = 1.0) -> View:
    """alpha a b, which is added to the contiguous matrices `onto` if they are given."""
    (batch, rows, terms), columns, tuning = a.shape, b.shape[2], families.current()
    out = onto.stored if onto else queue.empty((batch, rows, columns), a.stored.dtype)
    if min(rows, columns) <= NARROW_SIDE and terms <= NARROW_TERMS:
        arguments = packed(a), packed(b), terms, float(alpha), int(bool(onto))
        return View(launch(FILE, "multiply_narrow", out, *arguments))
    a, b = (x if x.stored.flags.c_contiguous else weighed(x) for x in (a, b))
    form = "".join("C" if x.is_adjoint else "N" for x in (a, b))
    products.gemm(a.stored, b.stored, out, form, alpha, int(bool(onto)), tuning=tuning)
    return View(out)


def weighed(
    x: View,
    weights: Array | None = None,
    power: int = 1,
    onto: View | None = None,
    dtype: np.dtype | None = None,
) -> View:
    """x diag(weights)**power, for weights (batch, columns), or else a contiguous copy of x.

    A new result has the type `dtype`, or else that of x.
    """
    own = x.stored.dtype
    out = onto.stored if onto else queue.empty(x.shape, own if dtype is None else dtype)
    arguments = packed(x), packed_rows(weights), 0 if weights is None else power, int(bool(onto))
    return View(launch(FILE, "weigh", out, *arguments, types=(own, out.dtype)))


def mirrored(a: Array, out: Array | None = None) -> Array:
    """The Hermitian matrices with the lower triangles of a, which may be `out` itself."""
    out = queue.empty(a.shape, a.dtype) if out is None else out
    return launch(FILE, "mirror_entries", out, strided(a), types=(a.dtype, out.dtype))


def measure_columns(
    x: View, norms: Array, basis: View | None = None, torques: Array | None = None
) -> Array:
    """Fills `norms` and `torques`, both (batch, columns) in float64, and returns the former."""
    batch, rows, columns = x.shape
    team = next((size for size in (1, 32) if rows <= size * ROWS_PER_THREAD), THREADS)
    outs = ((y, 0 if y is None else y.strides[0] // y.itemsize, 0) for y in (norms, torques))
    kernel, extent = (
        Kernel(FILE, "measure_columns", (x.stored.dtype,)),
        (batch * rows * columns, rows, columns),
    )
    blocks = ceil_div(batch * columns * team, THREADS)
    queue.launch(kernel, blocks, THREADS, extent, packed(x), packed(basis), team, *outs)
    return norms


def column_norms(x: View) -> Array:
    return measure_columns(x, queue.empty(x.shape[::2], np.float64))
