"""Pencils with `sigma`: passes in which a warp takes a row, a column or a matrix."""

import numpy as np

from stedc.definite.shifted import Roundings
from stedc.kernels.common.views import strided
from stedc.kernels.common.warps import in_warps
from stedc.kernels.launch import queue
from stedc.records import Array, Cholesky, Inverted, Scaled
from stedc.status import Solution

FILE = "definite/shifted.cu"


def shift_pencil(a: Array, b: Array, lower: bool, sigma: float) -> Array:
    """Only the triangle that is read is filled."""
    (batch, n, _), out = a.shape, queue.empty(a.shape, a.dtype)
    in_warps(FILE, "shift_pencil", a.dtype, batch * n, strided(a), strided(b), lower, sigma, n, out)
    return out


def invert(
    spectrum: Solution, b: Scaled, factor: Cholesky, sigma: float, columns: range
) -> Inverted:
    mu, y, solved = spectrum
    assert y is not None
    (batch, n), k = mu.shape, len(columns)
    forces, weights = queue.empty(y.shape, y.dtype), queue.empty((batch, n, 2), np.float64)
    queue.gemm(b.a, y, forces)
    in_warps(FILE, "weigh_vectors", y.dtype, batch * n, b.a, y, forces, n, weights)
    w, v = queue.empty((batch, k), mu.dtype), queue.empty((batch, n, k), y.dtype)
    rank, info = queue.empty(batch, np.int32), queue.empty(batch, np.int32)
    counts = n, columns.start, k
    given = mu, weights, *counts, sigma, Roundings.of(n), b.exponent, factor.info
    in_warps(FILE, "invert_values", mu.dtype, batch, *given, w, rank, info)
    in_warps(FILE, "invert_vectors", y.dtype, batch * n, mu, y, rank, *counts, v)
    return Inverted(Solution(w, v, solved), rank, info)
