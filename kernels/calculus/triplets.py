"""Reverse mode through singular triplets: a few products, and passes between them."""

from typing import NamedTuple

import numpy as np

from stedc.calculus import clusters
from stedc.kernels.calculus.algebra import Gradient
from stedc.kernels.calculus.eigenpairs import closeness
from stedc.kernels.calculus.entrywise import (
    View,
    column_norms,
    launch,
    measure_columns,
    multiply,
    packed,
    packed_rows,
    weighed,
)
from stedc.kernels.common.views import strided
from stedc.kernels.launch import queue
from stedc.records import Array

FILE = "calculus/triplets.cu"


class Sides(NamedTuple):
    """A or, if that is wide, Aᴴ as L diag(s) Rᴴ with a square R."""

    long: View
    short: View
    is_adjoint: bool

    @classmethod
    def of(cls, u: Array, vh: Array) -> "Sides":
        """Of a thin SVD."""
        is_wide, left, right = u.shape[1] < vh.shape[2], View(u), View(vh, True)
        return cls(*((right, left) if is_wide else (left, right)), is_wide)

    @property
    def is_square(self) -> bool:
        return self.long.shape == self.short.shape

    def oriented(self, x: View) -> View:
        return x.adjoint if self.is_adjoint else x

    def restored(self, inner: View, outside: View | None) -> Gradient:
        """(L inner + outside) Rᴴ, as A has it. It overwrites `outside`."""
        half = multiply(self.long, inner, outside)
        factors = (self.short, half.adjoint) if self.is_adjoint else (half, self.short.adjoint)
        return Gradient(multiply(*factors).stored)


def gradient(
    u: Array, s: Array, vh: Array, grad_u: Array | None, grad_s: Array | None, grad_vh: Array | None
) -> Gradient:
    """Every array may have any strides. A full U or V may be given, but no gradient by it."""
    batch, k = s.shape
    u, vh = u[:, :, :k], vh[:, :k]
    if grad_u is None and grad_vh is None:
        return Gradient(multiply(weighed(View(u), grad_s), View(vh)).stored)
    bases, sides = (View(u), View(vh, True)), Sides.of(u, vh)
    grads = [None if x is None else View(x, y) for x, y in ((grad_u, False), (grad_vh, True))]
    norms = (queue.zeros if None in grads else queue.empty)((batch, 2, k), np.float64)
    if u.dtype.kind == "c":
        grads[1] = with_phases(bases, grads, norms, s.dtype)
    overlaps = [grad and multiply(x.adjoint, grad) for x, grad in zip(bases, grads, strict=True)]
    for side, grad in enumerate(grads):
        if grad:
            measure_columns(grad, norms[:, side])
    side, outside = int(sides.is_adjoint), None
    if not sides.is_square and (grad := grads[side]) and (overlap := overlaps[side]):
        outside = multiply(sides.long, overlap, weighed(grad), alpha=-1)
    weights = None if sides.is_square else queue.empty(s.shape, s.dtype)
    noise = clusters.spread(sides.long.shape[1], float(np.finfo(s.dtype).eps))
    of_outside = weights, packed_rows(outside and column_norms(outside)), side, noise
    arguments = packed_rows(s), *map(packed, overlaps), strided(norms), slopes(grad_s, norms)
    inner = queue.empty((batch, k, k), u.dtype)
    launch(FILE, "gradient_of_projection", inner, *arguments, of_outside, closeness(2 * k, s.dtype))
    return sides.restored(sides.oriented(View(inner)), outside and weighed(outside, weights))


def with_phases(
    bases: tuple[View, View], grads: list[View | None], norms: Array, solved_in: np.dtype
) -> View:
    """The gradient by V, with what the loss owes to its first row. It fills `norms` on the way."""
    v, torques = bases[1], queue.zeros(norms.shape, np.float64)
    for side, grad in enumerate(grads):
        if grad:
            measure_columns(grad, norms[:, side], bases[side], torques[:, side])
    grad_v = weighed(grads[1]) if grads[1] else View(queue.zeros(v.shape, v.stored.dtype))
    eps = float(np.finfo(solved_in).eps)
    arguments = packed(v), v.shape[1], strided(norms), strided(torques), eps
    return View(launch(FILE, "follow_phases", grad_v.stored, *arguments))


def slopes(grad_s: Array | None, norms: Array) -> tuple:
    """The struct Slopes."""
    if grad_s is None:
        return packed_rows(None), None, None
    columns = grad_s[:, :, None], norms.reshape(len(norms), -1, 1)
    return packed_rows(grad_s), *(column_norms(View(x)) for x in columns)
