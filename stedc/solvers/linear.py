"""Positive definite systems A x = b, from A or from its factor (LAPACK: posv, potrs).

dx = A⁻¹ (db - dA x),    grad_b = A⁻¹ grad_x,    grad_A = -grad_b xᴴ
"""

from collections.abc import Sequence
from typing import NamedTuple

from stedc.arrays import check_square
from stedc.calculus.algebra import adjoint, hermitian_part
from stedc.operation import Arrays, Derivatives, Operand, Operation, Point, Spec
from stedc.records import Array, Factored, Tolerance
from stedc.solvers.dense import INFO, checking_symmetry, distinct
from stedc.solvers.pencil import PARTS
from stedc.stages import Stages
from stedc.status import LinearSolution


class System(NamedTuple):
    lower: bool = True
    shift: float = 0.0
    tolerance: Tolerance | None = None


def solve(a: Array, b: Array, system: System, stages: Stages) -> LinearSolution:
    reject = checking_symmetry([a], system.tolerance, stages)
    return reject(stages.solve_definite(a, b, system.lower, system.shift))


def solve_factored(*arguments: Array) -> LinearSolution:
    """Takes the arrays of a `Factored`, b, the options and the stages."""
    *parts, b, _, stages = arguments
    a = Factored(*(x if x is None else distinct(x) for x in parts))
    return stages.reject(stages.solve_factored(a.matrix, a.rows, b), a.info)


def _results(_: System, a: Spec, *others: Spec) -> LinearSolution:
    n, b = check_square(a.shape), others[-1]
    if b.shape[-2:-1] != (n,):
        raise ValueError(f"b must have shape ({n},) or (..., {n}, k), got {b.shape}")
    return LinearSolution(Spec(b.shape[-2:], b.dtype), INFO)


def _divided(at: Point, y: Array) -> Array:
    """A⁻¹ y."""
    y = at.algebra.cast(y, at.results.x.dtype)
    return at.algebra.solve(at.call, (*at.operands[:-1], y)).x


def _tangents(at: Point, changes: Arrays) -> Arrays:
    algebra, da, db = at.algebra, changes[0], 0 if changes[-1] is None else changes[-1]
    if da is not None:
        db = db - algebra.product(*map(algebra.widen, (hermitian_part(da), at.results.x)))
    return [_divided(at, db)]


def _gradients(at: Point, grads: Arrays, needed: Sequence[bool]) -> Arrays:
    algebra, grad_a, grad_b = at.algebra, None, _divided(at, grads[0])
    if needed[0]:
        outer = algebra.product(*map(algebra.widen, (grad_b, adjoint(at.results.x))))
        grad_a = -hermitian_part(outer)
    return grad_a, *[None] * (len(needed) - 2), grad_b


_B = Operand("b", 2)
_DERIVATIVES = Derivatives(_tangents, _gradients, keeps=("a", "x", *(x.name for x in PARTS)))
LINEAR = Operation("posv", (Operand("a", 2), _B), System, _results, solve, derivatives=_DERIVATIVES)
FACTORED_LINEAR = Operation(
    "posv with a factor", (*PARTS, _B), System, _results, solve_factored, derivatives=_DERIVATIVES
)
