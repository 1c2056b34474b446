"""Pencils with `sigma`: passes in which a warp takes a row or a matrix, and one substitution."""

import numpy as np

from stedc.arrays import real_dtype
from stedc.definite.shifted import Roundings
from stedc.kernels.common.views import strided
from stedc.kernels.common.warps import in_warps
from stedc.kernels.definite.cholesky import solve_triangular
from stedc.kernels.launch import queue
from stedc.kernels.tuning.tuning import Tuning
from stedc.records import Array, Cholesky, Inverted, Scaled
from stedc.status import Solution

FILE = "definite/shifted.cu"


def shift_pencil(a: Array, b: Array, lower: bool, sigma: float) -> Array:
    """Only the triangle that is read is filled."""
    (batch, n, _), out = a.shape, queue.empty(a.shape, a.dtype)
    in_warps(FILE, "shift_pencil", a.dtype, batch * n, strided(a), strided(b), lower, sigma, n, out)
    return out


def weigh_rounding(c: Array, u: Array, *, tuning: Tuning) -> Array:
    (batch, n, _), roots = c.shape, queue.empty(c.shape, c.dtype)
    in_warps(FILE, "root_of_terms", c.dtype, batch * n, c, u, n, roots)
    solve_triangular(u, roots, adjoint=True, tuning=tuning)
    weights = queue.empty((batch, n), real_dtype(c.dtype))
    in_warps(FILE, "square_rows", c.dtype, batch * n, roots, n, weights)
    return weights


def invert(
    spectrum: Solution, weights: Array, b: Scaled, factor: Cholesky, sigma: float, columns: range
) -> Inverted:
    mu, y, solved = spectrum
    (batch, n), k = mu.shape, len(columns)
    w = queue.empty((batch, k), mu.dtype)
    rank, info = queue.empty(batch, np.int32), queue.empty(batch, np.int32)
    sizes = n, columns.start, k
    given = mu, weights, *sizes, sigma, Roundings.of(n), b.exponent, factor.info
    in_warps(FILE, "invert_values", mu.dtype, batch, *given, w, rank, info)
    v = None if y is None else queue.empty((batch, n, k), y.dtype)
    if y is not None:
        in_warps(FILE, "invert_vectors", y.dtype, batch * n, mu, y, rank, *sizes, v)
    return Inverted(Solution(w, v, solved), rank, info)
