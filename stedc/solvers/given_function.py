"""A caller's own function of Hermitian matrices on the GPU, once they are solved.

The caller's library evaluates f and its slopes, on arrays (..., n). Kernels take every step on
matrices, and form the divided differences only in the backward pass.
"""

from collections.abc import Sequence
from math import inf
from typing import Any

from stedc.calculus.algebra import Algebra
from stedc.calculus.given import Given, Sampled
from stedc.calculus.matrix_function import Linearized, MatrixFunction
from stedc.calculus.scalars import Clip
from stedc.kernels.calculus import given_function
from stedc.kernels.calculus.given_function import Gradients
from stedc.operation import Arrays, Call, Derivatives, Operand, Operation, Point, Spec
from stedc.records import Array
from stedc.solvers import composing
from stedc.solvers.composing import Composing, Evaluated
from stedc.solvers.dense import PAIRS, fused
from stedc.status import Solution

_IDENTITY = MatrixFunction(Clip(-inf, inf))


def compose(algebra: Algebra, f: Given, a: Array, solved: Solution, raises: bool) -> Evaluated:
    w, v, info = solved
    values = f.rounded(algebra, w if f.may_couple else algebra.constant(w))
    samples = f.sampled(algebra, w).arrays if algebra.is_differentiated(a) else [None] * 3
    call = Call(_COMPOSE, Composing(f.name, f.may_couple), None, "cuda", raises)
    return algebra.solve(call, [a, w, v, info, values, *samples])


def _compose(_: Array, w: Array, v: Array, info: Array, values: Array, *others: Any) -> Evaluated:
    """To the kernels of the stock functions, the values are eigenvalues that stay as they are."""
    found = composing.kernels_for(v).compose(v, values, v, info, _IDENTITY)
    given_function.find_failures(w, values, found.info, found.eigenvalue)
    return Evaluated(*found[:3])


def _gradients(at: Point, grads: Arrays, needed: Sequence[bool]) -> Arrays:
    (_, w, v, _, _, *samples), algebra, differences = at.operands, at.algebra, None
    if needed[0] and not at.again and (run := fused(algebra, v, w, grads[0], *samples)):
        largest = algebra.xp.amax(abs(samples[0]), -1)
        grad_a, grad_values = run(_GRADIENTS, [w, v, grads[0], *samples, largest])
        return grad_a, None, None, None, grad_values
    if needed[0]:
        function = MatrixFunction(Sampled(*samples))
        differences = function.of_spectrum(algebra, w, None, differentiable=True).differences
    linearized = Linearized.of(algebra, w, v, differences, at.call.options.couples, at.again)
    grad_a, grad_values = linearized.gradients(grads[0], needed[0], needed[4])
    return grad_a, None, None, None, grad_values


_SAMPLES = tuple(Operand(name, 1, "real") for name in ("samples", "slopes", "apart"))
_COMPOSE = Operation(
    "compose by kernels",
    (Operand("a", 2), *PAIRS, Operand("status", 0, "own"), Operand("values", 1, "real"), *_SAMPLES),
    Composing,
    composing.results,
    _compose,
    derivatives=Derivatives(None, _gradients, keeps=("w", "v", *(x.name for x in _SAMPLES))),
    check=composing.check,
)
_GRADIENTS = Call(
    Operation(
        "given_function_gradients",
        (*PAIRS, Operand("grad", 2), *_SAMPLES, Operand("largest", 0, "real")),
        tuple,
        lambda _, w, v, *others: Gradients(
            Spec(v.shape[-2:], v.dtype), Spec(w.shape[-1:], w.dtype)
        ),
        lambda *arguments: given_function.gradients(*arguments[:-2]),
    ),
    (),
    device="cuda",
)
