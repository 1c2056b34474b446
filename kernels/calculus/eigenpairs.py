"""Reverse mode through the eigenpairs of small Hermitian matrices."""

import numpy as np

from stedc.calculus import clusters
from stedc.kernels.calculus.algebra import Gradient, as_matrices, launch
from stedc.kernels.launch import queue
from stedc.records import Array


def gradient(w: Array, v: Array, grad_w: Array | None, grad_v: Array | None) -> Gradient:
    """w is (batch, n) and v (batch, n, n). Every array may have any strides."""
    eps, out = float(np.finfo(w.dtype).eps), Gradient(queue.empty(v.shape, v.dtype))
    closeness = eps, clusters.TIE * eps, clusters.spread(w.shape[1], eps), clusters.NOISE * eps
    arguments = as_matrices(grad_w), as_matrices(grad_v), closeness, out.a
    launch("calculus/eigenpairs.cu", "eigenpairs_gradient", w, v, *arguments)
    return out
