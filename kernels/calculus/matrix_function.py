"""A stock function of small matrices from their eigenpairs, and reverse mode through it.

w is (batch, n) and v (batch, n, n). Every array may have any strides.
"""

from dataclasses import astuple
from math import inf
from typing import Any, NamedTuple

import numpy as np

from stedc.calculus import clusters, scalars
from stedc.calculus.matrix_function import MatrixFunction
from stedc.kernels.calculus.algebra import Gradient, as_matrices, launch
from stedc.kernels.launch import queue
from stedc.kernels.launch.source import constants
from stedc.records import Array
from stedc.status import OUTSIDE_DOMAIN

FILE = "calculus/matrix_function.cu"
CUDA = constants(FILE)
KINDS = {
    scalars.Sqrt: CUDA.SQRT,
    scalars.Log: CUDA.LOG,
    scalars.Exp: CUDA.EXP,
    scalars.Power: CUDA.POWER,
    scalars.Clip: CUDA.CLIP,
    scalars.Indicator: CUDA.INDICATOR,
}


class Composed(NamedTuple):
    result: Array  # (batch, n, n), exactly Hermitian
    status: Array | None  # the solve's `info` with the failures of f, if the function checks


def compose(w: Array, v: Array, info: Array, function: MatrixFunction) -> Composed:
    status = queue.empty(len(v), np.int32) if function.check else None
    out = Composed(queue.empty(v.shape, v.dtype), status)
    launch(FILE, "compose", w, v, as_matrices(info), _packed(function, w), OUTSIDE_DOMAIN, *out)
    return out


def gradient(w: Array, v: Array, grad: Array, function: MatrixFunction) -> Gradient:
    out = Gradient(queue.empty(v.shape, v.dtype))
    launch(FILE, "function_gradient", w, v, as_matrices(grad), _packed(function, w), out.a)
    return out


def _packed(function: MatrixFunction, w: Array) -> tuple:
    """The struct MatrixFunction."""
    f: Any = function.f
    first, second, *_ = map(float, (*astuple(f), 0, 0))
    scalar, limits = (
        (KINDS[type(f)], getattr(CUDA, f.domain.name), first, second),
        np.finfo(w.dtype),
    )
    resolution = clusters.spread(w.shape[1], float(limits.eps))
    return (
        scalar,
        float(function.shift),
        (float(function.floor), inf),
        resolution,
        float(limits.max),
    )
