"""The eigenpairs of dense Hermitian matrices, and what the other eigensolvers share with them."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from stedc import dtypes, pipeline
from stedc.arrays import check_square
from stedc.calculus.algebra import Algebra
from stedc.calculus.eigenpairs import Eigenpairs
from stedc.kernels.calculus import eigenpairs as small_eigenpairs
from stedc.kernels.calculus import large_eigenpairs
from stedc.kernels.calculus.algebra import Gradient
from stedc.kernels.shapes import Calculus
from stedc.operation import (
    Arrays,
    Call,
    Derivatives,
    Operand,
    Operation,
    Padding,
    Pipeline,
    Point,
    Spec,
    Window,
)
from stedc.pipeline import Wanted
from stedc.records import Array, Tolerance
from stedc.solvers import windows
from stedc.stages import Stages
from stedc.status import Result, Solution

INFO = Spec((), "int32")


def eigenpairs(wanted: Wanted, n: int, dtype: str) -> Solution:
    k = wanted.columns(n).stop - wanted.columns(n).start
    v = Spec((n, k), dtype) if wanted.vectors else None
    return Solution(Spec((k,), dtypes.real(dtype)), v, INFO)


def results(wanted: Wanted, a: Spec) -> Solution:
    return eigenpairs(wanted, check_square(a.shape), a.dtype)


def checking_symmetry(
    inputs: Sequence[Array], tolerance: Tolerance | None, stages: Stages
) -> Callable[[Result], Result]:
    """Checks at once, since a solve may overwrite the inputs. Returns what fails the results."""
    found = [] if tolerance is None else [stages.check_symmetry(x, *tolerance) for x in inputs]

    def reject(result: Result) -> Result:
        for info in found:
            result = stages.reject(result, info)
        return result

    return reject


def distinct(x: Array) -> Array:
    """A batch stride of 0 stands for one matrix, whose work is done once."""
    return x if x.strides[0] else x[:1]


def solve(a: Array, wanted: Wanted, stages: Stages) -> Solution:
    reject = checking_symmetry([a], wanted.tolerance, stages)
    if wanted.hermitian_eps is None:
        return reject(pipeline.solve_dense(a, wanted, stages))
    info = stages.check_hermitian(a, wanted.hermitian_eps)
    return stages.reject(pipeline.solve_dense(a, wanted, stages), info)


def _shortcut(call: Call, stages: Stages, batch: int, a: Spec) -> Pipeline | None:
    pays = windows.pays(call, stages, batch, a.shape[-1])
    return partial(_solve_in_window, call.window) if call.window and pays else None


def _solve_in_window(window: Window, a: Array, wanted: Wanted, stages: Stages) -> Solution:
    # Memory may still run out after the pause, and a must then be intact.
    own = wanted._replace(overwrite=(False,))
    return windows.solve(pipeline.reduce_dense, [a], own, stages, window)


def is_small(v: Array) -> bool:
    """Whether one launch of `kernels.calculus` takes these matrices, in double precision."""
    return v.shape[-1] <= Calculus.LARGEST_ORDER


def fused(algebra: Algebra, v: Array, *others: Array | None, sends: bool = False) -> Any:
    """What runs `kernels.calculus` in place of dozens of the library's operations; or None."""
    run = algebra.fused(v, *others, sends=sends)
    return (
        run if run and 0 not in v.shape and not (is_small(v) and algebra.stays_single(v)) else None
    )


def _tangents(at: Point, changes: Arrays) -> Arrays:
    wanted, (da, db) = at.call.options, (*changes, None)[:2]
    solved = Eigenpairs.of(at.algebra, at.results.w, at.results.v, wanted.type, at.again)
    return solved.tangents(at.operands[0], wanted.lower, da, db)


def _gradients(at: Point, grads: Arrays, needed: Sequence[bool]) -> Arrays:
    (w, v, _), type, of_b = at.results, at.call.options.type, any(needed[1:])
    arrays = w, v, grads[0], grads[1]
    has_kernels = type == 1 and not of_b and not at.again
    # The kernels for large matrices take complex vectors for unit ones, which a pencil's are not.
    suits_large = at.call.operation is DENSE or v.dtype == w.dtype or grads[1] is None
    has_kernels &= is_small(v) or (suits_large and not at.algebra.stays_single(v))
    if has_kernels and (run := fused(at.algebra, v, w, *arrays[2:])):
        return run(_GRADIENT, arrays)
    return Eigenpairs.of(at.algebra, w, v, type, at.again).gradients(grads[0], grads[1], of_b)


def _gradient_by_kernels(w: Array, v: Array, grad_w: Array, grad_v: Array, *_: Any) -> Gradient:
    kernels = small_eigenpairs if is_small(v) else large_eigenpairs
    return kernels.gradient(w, v, grad_w, grad_v)


def with_all_vectors(wanted: Any) -> Any:
    """The options of the solve that is differentiated."""
    is_whole = wanted.vectors and wanted.subset is None
    return wanted if is_whole else wanted._replace(vectors=True, subset=None)


def _cut(whole: Any, wanted: Wanted) -> Solution:
    w, v, info = whole
    if wanted.subset is not None:
        w, v = (x[..., wanted.columns(w.shape[-1])] for x in (w, v))
    return Solution(w, v if wanted.vectors else None, info)


def _padding(wanted: Wanted) -> Padding | None:
    """A subset may shrink a matrix, which an absolute tolerance of symmetry would notice."""
    whole = Wanted(wanted.lower, wanted.vectors, tolerance=wanted.tolerance)
    if wanted._replace(subset=None) != whole or (wanted.subset and wanted.tolerance):
        return None
    return Padding(whole, wanted.lower, "pairs" if wanted.vectors else "values", wanted.subset)


DERIVATIVES = Derivatives(
    _tangents,
    _gradients,
    keeps=("w", "v"),
    complete=with_all_vectors,
    cut=_cut,
)
DENSE = Operation(
    "syevd",
    (Operand("a", 2),),
    Wanted,
    results,
    solve,
    derivatives=DERIVATIVES,
    shortcut=_shortcut,
    padding=_padding,
)

PAIRS = Operand("w", 1, "real"), Operand("v", 2)
_GRADIENT = Call(
    Operation(
        "eigenpairs_gradient",
        (*PAIRS, Operand("grad_w", 1, "real"), Operand("grad_v", 2)),
        tuple,
        lambda _, w, v, *grads: Gradient(Spec(v.shape[-2:], v.dtype)),
        _gradient_by_kernels,
    ),
    (),
    device="cuda",
)
