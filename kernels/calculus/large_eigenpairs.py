"""Reverse mode through the eigenpairs of large Hermitian matrices: three products, and passes.

The products are in double precision for every type. In single precision their rounding would exceed
`clusters.NOISE`, and a cluster's terms would be kept although they are noise.
"""

import numpy as np

from stedc.kernels.calculus.algebra import Gradient
from stedc.kernels.calculus.eigenpairs import closeness
from stedc.kernels.calculus.entrywise import (
    View,
    column_norms,
    launch,
    mirrored,
    multiply,
    packed,
    packed_rows,
    weighed,
)
from stedc.kernels.calculus.triplets import slopes, with_phases
from stedc.kernels.launch import queue
from stedc.records import Array

FILE = "calculus/large_eigenpairs.cu"


def gradient(w: Array, v: Array, grad_w: Array | None, grad_v: Array | None) -> Gradient:
    """w is (batch, n) and v (batch, n, n). Every array may have any strides.

    With a complex `grad_v`, the columns of v must have norm 1.
    """
    basis = _widened(v)
    if grad_v is None:
        half = _widened(v, grad_w)
    else:
        half = multiply(basis, _in_basis(w, basis, grad_w, grad_v))
    whole = multiply(half, basis.adjoint)
    return Gradient(mirrored(whole.stored, queue.empty(v.shape, v.dtype)))


def _in_basis(w: Array, basis: View, grad_w: Array | None, grad_v: Array) -> View:
    """The gradient by Vᴴ A V."""
    (batch, n), grad = w.shape, _widened(grad_v)
    if grad_v.dtype.kind == "c":  # V turns its phases as the right vectors of an SVD do
        norms = queue.zeros((batch, 2, n), np.float64)
        grad = with_phases((basis, basis), [None, grad], norms, w.dtype)
    overlap = multiply(basis.adjoint, grad)
    norms, out = column_norms(overlap), queue.empty(basis.shape, basis.stored.dtype)
    arguments = packed_rows(w), packed(overlap), packed_rows(norms), slopes(grad_w, norms)
    launch(FILE, "divide_by_gaps", out, *arguments, closeness(n, w.dtype), types=(grad_v.dtype,))
    return View(out)


def _widened(x: Array, weights: Array | None = None) -> View:
    wide = np.promote_types(x.dtype, np.float64)
    if weights is None and x.dtype == wide and x.flags.c_contiguous:
        return View(x)
    return weighed(View(x), weights, dtype=wide)
