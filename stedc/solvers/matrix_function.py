"""A function of Hermitian matrices: a solve, f on its eigenvalues, and then `COMPOSE`.

That operation takes the derivative straight to A, past the eigenvectors. Its other operands have
derivatives only so that the formula can be differentiated again. For a stock function on the GPU,
all of it is one pipeline, and its gradient is another. A caller's own function takes the kernels of
`given_function`.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from stedc import dtypes
from stedc.arrays import device_of, is_array, move
from stedc.calculus.algebra import Algebra, diagonal
from stedc.calculus.eigenpairs import Eigenpairs
from stedc.calculus.given import Given
from stedc.calculus.matrix_function import Linearized, MatrixFunction, compose
from stedc.calculus.scalars import Indicator
from stedc.constants import OUTSIDE_DOMAIN
from stedc.kernels.calculus.algebra import Gradient
from stedc.kernels.calculus.function import KINDS
from stedc.operation import Arrays, Call, Derivatives, Operand, Operation, Padding, Point, Spec
from stedc.pipeline import Wanted
from stedc.records import Array
from stedc.solvers import dense, given_function
from stedc.solvers.composing import Composing, Evaluated, check, kernels_for, results
from stedc.solvers.dense import DENSE, PAIRS, fused, is_small
from stedc.solvers.product import PRODUCT
from stedc.stages import Stages
from stedc.stock import stock_stages


def evaluate(algebra: Algebra, call: Call, a: Array, shift: Array, floor: Array) -> Any:
    """`shift` and `floor` are arrays, or None where the options hold them as numbers."""
    function = call.options
    is_plain = shift is None and floor is None and function.rtol is None
    has_kernels = is_plain and call.device != "cpu" and type(function.f) in KINDS
    if has_kernels and fused(algebra, a, sends=call.device == "cuda"):
        return algebra.solve(Call(_FUSED, _Fused(function), None, "cuda", call.raises), [a])
    if algebra.xp is np and _is_sent(algebra, call, a):
        return _on_gpu(algebra, call, a, shift, floor)
    if not function.f.by_index or not is_plain:
        return _by_formula(algebra, call, function, _wanted(function), a, shift, floor)
    return algebra.unless_differentiated(
        partial(_by_formula, algebra, call, *_on_own_vectors(function)),
        partial(_by_formula, algebra, call, function, _wanted(function)),
        a,
    )


def _is_sent(algebra: Algebra, call: Call, x: Array) -> bool:
    """Whether x is a host array of a call on the GPU, and large enough to be multiplied there."""
    if call.device != "cuda" or not algebra.has_values(x) or str(getattr(x, "device", "")) != "cpu":
        return False
    return x.nbytes >= stock_stages("cuda").fused.thresholds.staged_from


def _on_gpu(algebra: Algebra, call: Call, *operands: Array) -> Evaluated:
    """The formula on CuPy copies of NumPy arrays. The caller's own f still sees NumPy arrays."""

    def on_host(f: Callable[[Array], Array]) -> Callable[[Array], Array]:
        def moved(w: Array) -> Array:
            found = f(move(w, "cpu"))
            return move(found, device_of(w)) if is_array(found) else found

        return moved

    function = call.options
    if isinstance(f := function.f, Given):
        function = function._replace(f=Given(on_host(f.f), f.derivative))
    sent = [move(x, "cuda") for x in operands]
    found = algebra.solve(call._replace(options=function, device=None), sent)
    return found._make(move(x, "cpu") for x in found)


def _multiplying(algebra: Algebra, call: Call, v: Array) -> Algebra:
    """A CPU tensor stays in its own library, which may lack CUDA, so only its products travel."""
    if not _is_sent(algebra, call, v):
        return algebra
    return algebra._replace(multiply=lambda a, b: algebra.solve(PRODUCT, (a, b)).product)


def _by_formula(
    algebra: Algebra,
    call: Call,
    function: MatrixFunction,
    wanted: Wanted,
    a: Array,
    shift: Array = None,
    floor: Array = None,
) -> Evaluated:
    xp = algebra.xp
    if shift is not None and algebra.is_differentiated(shift):  # it moves the matrix
        change = algebra.cast(shift - algebra.constant(shift), diagonal(a).dtype)
        a = a + algebra.diagonal_matrix(change[..., None] * xp.ones_like(diagonal(a)))
    w, v, info = solved = algebra.solve(Call(DENSE, wanted, None, call.device), [a])

    def as_column(x: Array) -> Array:
        return algebra.cast(x, algebra.widen(w).dtype)[..., None]

    if shift is not None:
        function = function._replace(shift=as_column(algebra.constant(shift)))
    if floor is not None:
        function = function._replace(floor=as_column(floor))
    weighs = function.weighs_negatives()
    if weighs and call.raises and algebra.has_values(w):  # a call that waits anyway may look
        weighs = bool(((w < 0) | (w + function.shift < 0)).any())
    highest = function.highest(_multiplying(algebra, call, a), a, v) if weighs else None

    def composed(function: MatrixFunction) -> Evaluated:
        f = function.f
        if (
            isinstance(f, Given)
            and function.is_bare()
            and call.device != "cpu"
            and fused(algebra, v)
        ):
            return given_function.compose(algebra, f, a, solved, call.raises)
        differentiable = algebra.is_differentiated(a)
        values, differences, failed = function.of_spectrum(algebra, w, highest, differentiable)
        status = xp.where((info == 0) & failed.any(-1), OUTSIDE_DOMAIN, info)
        first = xp.where(failed & (xp.cumsum(failed, -1) == 1), algebra.constant(w), 0).sum(-1)
        composing = Composing(f.name, f.may_couple)
        own = Call(COMPOSE, composing, None, call.device, call.raises)
        return algebra.solve(own, [a, w, v, values, differences, status, first])

    real = composed(function)
    if not isinstance(function.f, Given) or not function.f.is_complex(algebra.constant(w)):
        return real
    imaginary = composed(function._replace(f=Given(function.f.f, function.f.derivative, "imag")))
    notes = [xp.where(real.info != 0, real[i], imaginary[i]) for i in (1, 2)]
    return Evaluated(real.result + 1j * imaginary.result, *notes)


def _wanted(function: MatrixFunction) -> Wanted:
    """Only gross mistakes are to be caught, so the entries count as no finer than float32's."""
    eps = max(function.eps, dtypes.eps("float32")) if function.lower is None else None
    return Wanted(function.lower is not False, hermitian_eps=eps)


def _on_own_vectors(projector: MatrixFunction) -> tuple[MatrixFunction, Wanted]:
    """The same projector, as one onto all vectors of a subset. A derivative needs the others."""
    f: Any = projector.f
    wanted = _wanted(projector)._replace(subset=(f.start, f.stop - 1))
    return projector._replace(f=Indicator(0, f.stop - f.start)), wanted


def _rehearse(function: MatrixFunction, xp: Any, is_cut: bool, a: Spec, *_: Any) -> Evaluated:
    """f on made-up spectra shows its dtype, and whether one matrix's values depend on another's."""
    f: Any = function.f
    found, shape = results(function, a), (*(min(x, 2) for x in a.shape[:-2]), a.shape[-1])
    x = xp.linspace(0.25, 0.75, np.prod(shape), dtype=dtypes.real(a.dtype)).reshape(shape)
    with np.errstate(all="ignore"):
        for axis in (axis for axis, size in enumerate(shape[:-1]) if is_cut and size > 1):
            apart = xp.concatenate([f.f(half) for half in xp.split(x, 2, axis)], axis)
            if not xp.allclose(apart, f.f(x), rtol=1e-5, atol=0, equal_nan=True):
                raise ValueError(
                    "f mixes the matrices of the batch, so its result would depend on the chunks: "
                    "reduce along axis -1 alone, or use rechunk(-1)"
                )
        dtype = dtypes.common([a.dtype, "complex64"]) if f.is_complex(x) else a.dtype
    return found._replace(result=found.result._replace(dtype=dtype))


def _padding(function: MatrixFunction) -> Padding | None:
    """`rtol` makes a gap in the domain."""
    if not function.f.is_finite_between or function.rtol is not None:
        return None
    return Padding(function, function.lower is not False, "matrix")


def _compose(algebra: Algebra, call: Call, *operands: Array) -> Evaluated:
    """An operator of torch may not return its own operand."""
    _, _, v, values, _, status, first = operands
    return Evaluated(compose(_multiplying(algebra, call, v), v, values), status + 0, first + 0)


def _linearized(at: Point) -> Linearized:
    _, w, v, _, differences, *_ = at.operands
    algebra = _multiplying(at.algebra, at.call, v)
    return Linearized.of(algebra, w, v, differences, at.call.options.couples, at.again)


def _gradients(at: Point, grads: Arrays, needed: Sequence[bool]) -> Arrays:
    grad_a, grad_values = _linearized(at).gradients(grads[0], needed[0], needed[3])
    return grad_a, None, None, grad_values


class _Fused(NamedTuple):
    function: MatrixFunction
    keeps: bool = False  # whether the results include what a derivative needs

    @property
    def name(self) -> str:
        return self.function.name


class _Kept(NamedTuple):
    result: Array
    info: Array
    eigenvalue: Array
    highest: Array = None
    w: Array = None
    v: Array = None


def _solve_fused(a: Array, options: _Fused, stages: Stages) -> _Kept:
    function, wanted = options.function, _wanted(options.function)
    if function.f.by_index and not options.keeps and not is_small(a):
        function, wanted = _on_own_vectors(function)
    w, v, info = dense.solve(a, wanted, stages)
    found = kernels_for(a).compose(a, w, v, info, function)
    return _Kept._make((*found, w, v)) if options.keeps else _Kept(*found[:3])


def _fused_results(options: _Fused, a: Spec) -> _Kept:
    highest = Spec(a.shape[-1:], "float64") if options.function.weighs_negatives() else None
    kept = (highest, *dense.results(Wanted(), a)[:2]) if options.keeps else ()
    return _Kept(*results(options, a), *kept)


def _fused_gradients(at: Point, grads: Arrays, _: Sequence[bool]) -> Arrays:
    """A pass that the kernels cannot serve forms D. Only a higher derivative uses w or v."""
    (highest, w, v), function, algebra = at.results[3:], at.call.options.function, at.algebra
    grad, found = grads[0], 0
    if grads[4] is not None or grads[5] is not None:
        found = Eigenpairs.of(algebra, w, v, 1, at.again).gradients(grads[4], grads[5], False)[0]
    elif not at.again and (run := fused(algebra, v, w, grad, sends=True)):
        return run(Call(_FUSED_GRADIENT, function, None, "cuda"), [w, v, highest, grad])
    if grad is not None:
        differences = function.of_spectrum(algebra, w, highest, differentiable=True).differences
        linearized = Linearized.of(algebra, w, v, differences, False, at.again)
        found = found + linearized.gradients(grad, True, False)[0]
    return [found]


_A = Operand("a", 2)
_GIVEN = _A, Operand("shift", 0, "own"), Operand("floor", 0, "own")
FUNCTION = Operation(
    "spectral", _GIVEN, MatrixFunction, results, formula=evaluate, check=check, padding=_padding
)
APPLY = replace(FUNCTION, name="spectral.apply", rehearse=_rehearse)

_MAPPED = Operand("values", 1, "own"), Operand("differences", 2, "own")
COMPOSE = Operation(
    "compose",
    (_A, *PAIRS, *_MAPPED, Operand("status", 0, "own"), Operand("first", 0, "own")),
    Composing,
    results,
    formula=_compose,
    derivatives=Derivatives(
        lambda at, changes: [_linearized(at).tangent(changes[0], changes[3])],
        _gradients,
        keeps=("w", "v", "differences"),
    ),
    check=check,
)
_FUSED = Operation(
    "spectral by kernels",
    (_A,),
    _Fused,
    _fused_results,
    _solve_fused,
    derivatives=Derivatives(
        None,
        _fused_gradients,
        ("highest", "w", "v"),
        lambda options: _Fused(options.function, True),
    ),
    check=check,
)
_FUSED_GRADIENT = Operation(
    "function_gradient",
    (*PAIRS, Operand("highest", 1, "own"), Operand("grad", 2)),
    MatrixFunction,
    lambda _, w, v, *others: Gradient(Spec(v.shape[-2:], v.dtype)),
    lambda w, v, highest, grad, function, _: kernels_for(v).gradient(w, v, highest, grad, function),
)
