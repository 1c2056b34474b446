"""A whole solver in one file: x = b / (d + shift), for diagonal matrices d (..., n)."""

from typing import NamedTuple

import numpy as np

from stedc.arrays import namespace
from stedc.interop.dispatch import spelling
from stedc.interop.libraries import as_operand
from stedc.operation import Bound, Call, Derivatives, Operand, Operation, Spec
from stedc.status import LinearSolution


class Shifted(NamedTuple):
    shift: float


def results(options, d, b):
    if d.shape[-1:] != b.shape[-1:]:
        raise ValueError(f"d and b must have the same length, got {d.shape} and {b.shape}")
    return LinearSolution(Spec(b.shape[-1:], b.dtype), Spec((), "int32"))


def pipeline(d, b, options, stages):
    xp, shifted = namespace(d), d + options.shift
    fails = ~(shifted > 0)
    info = xp.where(fails.any(axis=1), fails.argmax(axis=1) + 1, 0).astype(np.int32)
    return LinearSolution(b / xp.where(info[:, None] == 0, shifted, np.nan), info)


def divided(at, y):
    return at.algebra.solve(at.call, [at.operands[0], y]).x


def tangents(at, changes):
    of_d, of_b = (0 if x is None else x for x in changes)
    return [divided(at, of_b - of_d * at.results.x)]


def gradients(at, grads, needed):
    of_b = divided(at, grads[0])
    return -(of_b * at.results.x.conj()).real, of_b


DIVIDE = Operation(
    "divide",
    (Operand("d", 1, "real"), Operand("b", 1)),
    Shifted,
    results,
    pipeline,
    waits=True,  # it computes with arrays, where a traced pipeline may only call stages
    derivatives=Derivatives(tangents, gradients, keeps=("d", "x")),
)


@spelling
def divide(d, b, *, shift=0.0):
    call = Call(DIVIDE, Shifted(float(shift)), raises=True)
    return Bound(call, [as_operand(d), as_operand(b)], lambda found: found.x)
