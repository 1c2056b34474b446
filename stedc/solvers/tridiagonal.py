"""The eigenpairs of real symmetric tridiagonal matrices."""

from functools import partial

from stedc import pipeline
from stedc.operation import Call, Operand, Operation, Pipeline, Spec, Window
from stedc.pipeline import Reduced, Wanted
from stedc.records import Array, Reduction
from stedc.solvers import few, windows
from stedc.solvers.dense import eigenpairs
from stedc.stages import Stages
from stedc.status import Solution
from stedc.stock import run


def solve(d: Array, e: Array, wanted: Wanted, stages: Stages) -> Solution:
    n = d.shape[1]
    if n <= stages.fused.ql_up_to:
        return pipeline.solve_dense(stages.fused.as_dense(d, e), wanted, stages)
    if stages.fused.sturm and not wanted.vectors and few.are_few(n, len(wanted.indices(n))):
        return few.eigenvalues(d, e, wanted.indices(n), stages)
    return pipeline.solve_tridiagonal(d, e, wanted, stages)


def _shortcut(call: Call, d: Spec, _: Spec) -> Pipeline | None:
    n, wanted = d.shape[-1], call.options
    k = 1 if call.window else len(wanted.indices(n))
    is_long = few.are_few(n, k) and (call.window or wanted.vectors)
    return partial(_solve_waiting, call.window) if is_long or windows.may_pay(call, n) else None


def _solve_waiting(
    window: Window | None, d: Array, e: Array, wanted: Wanted, stages: Stages
) -> Solution:
    n = d.shape[1]
    if stages.fused.sturm and few.are_few(n, 1):
        indices = few.indices_in(d, e, window, stages) if window else wanted.indices(n)
        if wanted.vectors and few.are_few(n, len(indices)):
            if solution := few.eigenpairs(d, e, indices, stages):
                return solution
        elif few.are_few(n, len(indices)):
            return few.eigenvalues(d, e, indices, stages)
    if window and wanted.vectors and windows.pays(stages, *d.shape):
        return windows.solve(_as_reduced, [d, e], wanted, stages, window)
    return run(solve, [d, e], wanted, stages)


def _as_reduced(d: Array, e: Array, *_: object) -> Reduced:
    return Reduced(Reduction(d, e, None))


def _results(wanted: Wanted, d: Spec, e: Spec) -> Solution:
    if not d.shape or not e.shape:
        raise ValueError("d and e must have at least one dimension")
    if e.shape[-1] != max(d.shape[-1] - 1, 0):
        raise ValueError(f"d ({d.shape[-1]}) must have one more element than e ({e.shape[-1]})")
    return eigenpairs(wanted, d.shape[-1], d.dtype)


_DIAGONALS = Operand("d", 1, "real", "packed"), Operand("e", 1, "real", "packed")
TRIDIAGONAL = Operation("eigh_tridiagonal", _DIAGONALS, Wanted, _results, solve, shortcut=_shortcut)
