"""Householder QR factorisation (LAPACK: geqrf, and latsqr for a very tall matrix).

A very tall matrix is cut into blocks of rows, which are factored as a batch. Their triangles are
stacked, and that shorter matrix is factored in the same way.
"""

from collections.abc import Callable
from typing import NamedTuple

from stedc.constants import MAX_BANDWIDTH
from stedc.kernels.launch import queue
from stedc.kernels.scaling.general import find_scalings
from stedc.kernels.tridiag import reflectors, thin
from stedc.kernels.tridiag.narrow import NarrowQ, factor_narrow
from stedc.kernels.tridiag.row_blocks import RowBlocks, copy_adjoint, embed_rows, take_triangle
from stedc.kernels.tridiag.two_stage.factor import Panels
from stedc.kernels.tridiag.two_stage.one_sided import Reflections, subtract
from stedc.kernels.tuning import routes
from stedc.kernels.tuning.panels import (
    block_height,
    narrow_height,
    reflecting_step,
    reflects_as_one,
)
from stedc.kernels.tuning.tuning import Tuning
from stedc.records import Array, Scaled, Triangular

B = MAX_BANDWIDTH


class PanelsQ(NamedTuple):
    reflectors: Array  # (batch × blocks, n, height): row k is vᴴ
    tau: Array
    cut: RowBlocks
    tuning: Tuning
    panel_factors: tuple[Array, ...]  # each panel's T, if the reflectors are to act as one block
    factors: Callable[[], Array | None] = lambda: None

    @property
    def step(self) -> int | None:
        return reflecting_step(self.cut.rows)

    def start_factors(self) -> "PanelsQ":
        """Their T, or the S of `thin`, are formed while the square is solved."""
        if self.panel_factors:
            return self._replace(
                factors=queue.beside(thin.top_weights, self.reflectors, self.panel_factors)
            )
        n = self.reflectors.shape[1]
        factors = reflectors.start_factors(self.reflectors, self.tau, 0, self.tuning, n, self.step)
        return self._replace(factors=factors)

    def reflect(self, z: Array, columns: int) -> Array:
        (blocks, n, height), dtype, tuning = self.reflectors.shape, z.dtype, self.tuning
        width = routes.padded_length(blocks, height, columns, dtype, tuning)
        x = queue.empty((blocks, height, width), dtype)
        is_thin = self.panel_factors and columns == z.shape[2]
        embed_rows(z, n, self.cut, x[:, :n] if is_thin else x)
        factors = self.factors()
        if is_thin:
            thin.reflect_top(self.reflectors, factors, x, tuning)
        else:
            t = None if self.panel_factors else factors
            x = reflectors.reflect_blocks(self.reflectors, self.tau, t, x, 0, tuning, self.step)
        return x.reshape(len(z), -1, width)[:, : self.cut.rows, :columns]


class TallQ(NamedTuple):
    """The blocks' Q of each level, from the last stack to the matrix itself.

    A level's `reflect` takes a row of z for each row of its triangles, and gives a row for each
    row of its blocks. Any columns beyond those of z complete the result to a unitary matrix.
    """

    levels: tuple[NarrowQ | PanelsQ, ...]

    def apply(self, z: Array) -> Array:
        for level in self.levels:
            z = level.reflect(z, z.shape[2])
        return z

    def complete(self, z: Array) -> Array:
        for level in self.levels:
            z = level.reflect(z, level.cut.rows)
        return z


def scale_and_factor(
    a: Array, vectors: bool, *, tuning: Tuning
) -> tuple[Scaled, Triangular] | None:
    """`scale_general` and `factor_qr` with one copy of a; None unless a is factored by panels."""
    m, n = max(a.shape[1:]), min(a.shape[1:])
    if m == n or narrow_height(m, n, a.itemsize):
        return None
    scalings = find_scalings(a, tuning)
    return scalings, _factor(scalings.a, vectors, tuning, scalings)


def factor_qr(a: Array, vectors: bool = True, *, tuning: Tuning) -> Triangular:
    return _factor(a, vectors, tuning, None)


def _factor(a: Array, vectors: bool, tuning: Tuning, scalings: Scaled | None) -> Triangular:
    (batch, m, n), levels = a.shape, list[NarrowQ | PanelsQ]()
    while m > n:
        narrow = narrow_height(m, n, a.itemsize)
        cut = RowBlocks.of(m, narrow or block_height(batch, m, n, a.dtype, tuning))
        r = queue.empty((batch * cut.blocks, n, n), a.dtype)
        levels.append(
            factor_narrow(a, cut, r) if narrow else _by_panels(a, scalings, cut, r, tuning)
        )
        m, scalings = cut.stacked_rows(n), None
        a = r.reshape(batch, -1, n)[:, :m]
    return Triangular(a, TallQ(tuple(x.start_factors() for x in levels[::-1])) if vectors else None)


def _by_panels(
    a: Array, scalings: Scaled | None, cut: RowBlocks, r: Array, tuning: Tuning
) -> PanelsQ:
    """Fill r with each block's R. A panel is rows of the adjoint, which end up as reflectors."""
    blocks, n, _ = r.shape
    rows, tau = queue.empty((blocks, n, cut.height), a.dtype), queue.empty((blocks, n), a.dtype)
    copy_adjoint(a, cut, rows, scalings)
    panels, reflections = Panels(tuning), Reflections(rows, False, tuning)
    v, t = panels.factor(rows[:, :B], tau)
    factors = [t]
    for start in range(B, n, B):
        rest = rows[:, start:, start - B :]
        w, later = reflections.weigh(v, t, rest, adjoint=True)
        queue.gemm(w[:, :, :B], v, rest[:, :B], "CN", -1, 1)
        factored = queue.beside(panels.factor, rest[:, :B, B:], tau[:, start:])
        subtract(v, later, rest[:, B:], adjoint=True)
        v, t = factored()
        factors.append(t)
    take_triangle(rows, r)
    as_one = reflects_as_one(cut.height, n, tuning)
    return PanelsQ(rows, tau, cut, tuning, tuple(factors) if as_one else ())
