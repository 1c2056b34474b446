"""The eigenpairs of real symmetric tridiagonal matrices."""

from stedc import pipeline
from stedc.operation import Operand, Operation, Spec
from stedc.pipeline import Wanted
from stedc.records import Array
from stedc.solvers.dense import eigenpairs
from stedc.stages import Stages
from stedc.status import Solution


def solve(d: Array, e: Array, wanted: Wanted, stages: Stages) -> Solution:
    if d.shape[1] <= stages.fused.ql_up_to:
        return pipeline.solve_dense(stages.fused.as_dense(d, e), wanted, stages)
    return pipeline.solve_tridiagonal(d, e, wanted, stages)


def _results(wanted: Wanted, d: Spec, e: Spec) -> Solution:
    if not d.shape or not e.shape:
        raise ValueError("d and e must have at least one dimension")
    if e.shape[-1] != max(d.shape[-1] - 1, 0):
        raise ValueError(f"d ({d.shape[-1]}) must have one more element than e ({e.shape[-1]})")
    return eigenpairs(wanted, d.shape[-1], d.dtype)


_DIAGONALS = Operand("d", 1, "real", "packed"), Operand("e", 1, "real", "packed")
TRIDIAGONAL = Operation("eigh_tridiagonal", _DIAGONALS, Wanted, _results, solve)
