"""A stock function of small matrices from their eigenpairs, and reverse mode through it.

w is (batch, n) and v (batch, n, n). Every array may have any strides.
"""

from dataclasses import astuple
from math import inf
from typing import Any, NamedTuple

import numpy as np

from stedc.calculus import scalars
from stedc.calculus.matrix_function import MatrixFunction
from stedc.kernels.calculus.algebra import Gradient, as_matrices, launch
from stedc.kernels.launch import queue
from stedc.kernels.shapes import Calculus
from stedc.records import Array

FILE = "calculus/matrix_function.cu"
KINDS = {
    scalars.Sqrt: Calculus.SQRT,
    scalars.Log: Calculus.LOG,
    scalars.Exp: Calculus.EXP,
    scalars.Power: Calculus.POWER,
    scalars.Clip: Calculus.CLIP,
    scalars.Indicator: Calculus.INDICATOR,
}


class Composed(NamedTuple):
    result: Array  # (batch, n, n), exactly Hermitian
    info: Array  # the solve's, with the failures of f
    eigenvalue: Array  # the first at which f has failed
    highest: Array | None  # (batch, n) in double precision, if the function weighs negatives


def compose(a: Array, w: Array, v: Array, info: Array, function: MatrixFunction) -> Composed:
    notes = queue.empty(len(v), np.int32), queue.empty(len(v), w.dtype)
    highest = queue.empty(w.shape, np.float64) if function.weighs_negatives else None
    out, limits = Composed(queue.empty(v.shape, v.dtype), *notes, highest), np.finfo(w.dtype)
    reads = function.lower is not False, not function.lower
    entries = as_matrices(a), *reads, function.uncertainty(float(limits.eps)), float(limits.tiny)
    launch(FILE, "compose", w, v, entries, as_matrices(info), _packed(function, w), out)
    return out


def gradient(
    w: Array, v: Array, highest: Array | None, grad: Array, function: MatrixFunction
) -> Gradient:
    out, given = Gradient(queue.empty(v.shape, v.dtype)), map(as_matrices, (highest, grad))
    launch(FILE, "function_gradient", w, v, *given, _packed(function, w), out.a)
    return out


def _packed(function: MatrixFunction, w: Array) -> tuple:
    """The struct MatrixFunction."""
    f: Any = function.f
    first, second, *_ = map(float, (*astuple(f), 0, 0))
    scalar = KINDS[type(f)], f.domain is scalars.Domain.NOT_NEGATIVE, first, second
    return scalar, float(function.shift), (float(function.floor), inf), float(np.finfo(w.dtype).max)
