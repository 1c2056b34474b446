"""Reflect a matrix M from one side by a panel: (I - V T Vᴴ)ᴴ M = M - V W (LAPACK: larfb).

One product reads M and gives Vᴴ M in parts. A small kernel turns those into W = Tᴴ Vᴴ M, and a
second product subtracts V W. The caller factors its next panel beside that one, which hides it.
M is stored as it is, or as its adjoint. Both sides of a matrix are therefore reflected alike.
"""

from math import isqrt
from typing import NamedTuple

import numpy as np

from stedc.gpu.operations import Kernel, ceil_div
from stedc.kernels.common import products, split
from stedc.kernels.common.views import by_rows, strided
from stedc.kernels.common.warps import in_warps
from stedc.kernels.launch import queue
from stedc.kernels.shapes import Form, OneSided
from stedc.kernels.tridiag.two_stage.trailing import multiply_in_parts
from stedc.kernels.tuning import routes
from stedc.kernels.tuning.tuning import Tuning
from stedc.records import Array
from stedc.tridiag.split import TOP

FILE = "tridiag/two_stage/one_sided.cu"


class Weights(NamedTuple):
    """Columns of W, and their scales if a split product is to subtract V W."""

    w: Array
    scales: Array | None


class Reflections:
    """The products of one factorisation of a (batch, rows, columns), on any of its last rows.

    A split product needs a bound on the entries. Reflections keep norms, so one pass at the start
    finds bounds that hold to the end: each row's norm, or for `both_sides` that of the matrix.
    """

    def __init__(self, a: Array, both_sides: bool, tuning: Tuning) -> None:
        batch, rows, columns = a.shape
        self._length, self._tuning = columns, tuning
        # cuBLAS adds a run term by term, so it gets the shorter runs of a smaller solve where the
        # matrix is tall. Otherwise R's errors would grow with the long side.
        self._order = max(rows, columns // 4)
        self._tiled = routes.tiles_product(batch, isqrt(rows * columns), a.dtype, tuning)
        self._scales: Array | None = None
        if self._tiled and a.dtype.char in "fF":
            norms, self._scales = _row_norms(a)
            if both_sides:
                self._scales = _row_norms(norms.reshape(batch, 1, rows))[1]

    def weigh(
        self, v: Array, t: Array, a: Array, adjoint: bool, first_rows: Array | None = None
    ) -> tuple[Array, Weights]:
        """W for the rows v of Vᴴ, where M is a or its adjoint, and the part left to `subtract`.

        `first_rows` is filled with those of M - V W. Without it, the caller is to reflect M's
        first columns, as many as the panel has reflectors, and the part starts after those.
        """
        (batch, count, _), m = v.shape, a.swapaxes(1, 2) if adjoint else a
        columns, done = m.shape[2], count if first_rows is None else 0
        w, scales = queue.empty((batch, count, columns), v.dtype), None
        if self._tiled:
            bounds = None if self._scales is None else self._scales[:, -columns:]
            form = Form.ADJOINT if adjoint else Form.PLAIN
            parts = multiply_in_parts(v, a, form, bounds, w, self._length, self._tuning)
        else:
            letters = "NC" if adjoint else "NN"
            products.gemm_in_runs(v, a, parts := w, self._order, letters, tuning=self._tuning)
        if self._scales is not None and columns > done:
            scales = queue.empty((batch, columns - done), np.float32)
        reflected = (0,) * 10 if first_rows is None else (by_rows(v), by_rows(first_rows))
        queue.launch(
            Kernel(FILE, "weigh_parts", (v.dtype,)),
            batch * ceil_div(columns, OneSided.STRIP),
            OneSided.THREADS,
            *(by_rows(parts), len(parts) // batch, by_rows(t), by_rows(w), (scales, done, TOP)),
            (strided(m), adjoint, reflected),
        )
        return w, Weights(w[:, :, done:], scales)


def subtract(v: Array, weights: Weights, a: Array, adjoint: bool) -> None:
    """M -= V W, where M is a or its adjoint, and may be empty."""
    if 0 in a.shape:
        return
    left, right = (weights.w, v) if adjoint else (v, weights.w)
    if weights.scales is None:
        queue.gemm(left, right, a, "CN", -1, 1)
    else:
        scales = (weights.scales, None) if adjoint else (None, weights.scales)
        split.multiply_scaled(left, right, scales, a, "CN", -1, adds=True)


def _row_norms(x: Array) -> tuple[Array, Array]:
    """The norms, and the scales of a split product for entries of at most those sizes."""
    norms, scales = (queue.empty(x.shape[:2], np.float32) for _ in range(2))
    in_warps(FILE, "find_row_norms", x.dtype, len(x) * x.shape[1], by_rows(x), TOP, norms, scales)
    return norms, scales
