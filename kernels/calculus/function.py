"""A stock function and its results, as the structs of function.cuh."""

from dataclasses import astuple
from math import inf
from typing import Any, NamedTuple

import numpy as np

from stedc.calculus import clusters, scalars
from stedc.calculus.matrix_function import MatrixFunction
from stedc.kernels.common.views import strided
from stedc.kernels.launch import queue
from stedc.kernels.shapes import Calculus
from stedc.records import Array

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
    # (batch, n) in double precision, if the function weighs negatives. It may be NaN for an
    # eigenvalue that is not negative, with or without the shift.
    highest: Array | None


def new_composed(a: Array, w: Array, function: MatrixFunction) -> Composed:
    notes = queue.empty(len(a), np.int32), queue.empty(len(a), w.dtype)
    highest = queue.empty(w.shape, np.float64) if function.weighs_negatives() else None
    return Composed(queue.empty(a.shape, a.dtype), *notes, highest)


def entries(a: Array, function: MatrixFunction) -> tuple:
    """The struct Entries."""
    reads, limits = (function.lower is not False, not function.lower), np.finfo(a.dtype)
    return strided(a), *reads, function.uncertainty(float(limits.eps)), float(limits.tiny)


def packed(function: MatrixFunction, w: Array) -> tuple:
    """The struct MatrixFunction."""
    f: Any = function.f
    first, second, *_ = map(float, (*astuple(f), 0, 0))
    scalar = KINDS[type(f)], f.domain is scalars.Domain.NOT_NEGATIVE, first, second
    floor, limits = float(function.floor) if function.has_floor() else -inf, np.finfo(w.dtype)
    tie = clusters.TIE * float(limits.eps)
    return scalar, float(function.shift), (floor, inf), float(limits.max), tie
