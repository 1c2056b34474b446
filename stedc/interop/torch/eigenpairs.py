"""`syevd` and `sygvd` as torch operators, with their shapes, batching and derivatives.

stedc::solve returns a status and never waits. stedc::eigh raises for a matrix that failed.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from stedc.api import drivers
from stedc.calculus.eigenpairs import Eigenpairs
from stedc.interop.problem import Problem
from stedc.interop.torch import modes, operators, tensors
from stedc.interop.torch.algebra import ALGEBRA
from stedc.interop.torch.plain import call_plainly
from stedc.interop.views import Solver

Results = tuple[Tensor, Tensor, Tensor]  # w, v and info. Without vectors, v has no columns.

_SYEVD, _SYGVD = Solver.of(drivers.syevd, "a"), Solver.of(drivers.sygvd, "a", "b")
_SIGNATURE = (
    "(Tensor a, Tensor? b, int type, bool lower, bool vectors, int[]? subset_by_index, "
    "float? symmetry_atol, float? symmetry_rtol, str? device) -> (Tensor, Tensor, Tensor)"
)


def solve(a: Tensor, b: Tensor | None, problem: Problem, check: bool) -> Results:
    """a and b are square, and have one dtype that needs no conversion."""
    if modes.is_eager(a, b):
        return _differentiate(partial(_run, check), a, b, *problem)
    return (_CHECKED if check else _UNCHECKED)(a, b, *problem)


def _run(check: bool, a: Tensor, b: Tensor | None, *options: Any) -> Results:
    solver, operands = (_SYEVD, [a]) if b is None else (_SYGVD, [a, b])
    solution = call_plainly(solver, operands, Problem(*options).options(b is not None))
    w, v, info = solution.check() if check else solution
    v = a.new_empty((*info.shape, a.shape[-1], 0)) if v is None else v.contiguous()
    return w.contiguous(), v, info


def _shapes(a: Tensor, b: Tensor | None, *options: Any) -> Results:
    problem, n = Problem(*options), a.shape[-1]
    batch = a.shape[:-2] if b is None else torch.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    start, stop = problem.columns(n)
    return (
        a.new_empty((*batch, stop - start), dtype=a.dtype.to_real()),
        a.new_empty((*batch, n, stop - start if problem.vectors else 0)),
        a.new_empty(batch, dtype=torch.int32),
    )


def _batched(operator: Any, size: int, axes: tuple, a: Tensor, b: Any, *options: Any) -> Results:
    a, b = operators.batch_first(size, axes, [a, b])
    if b is not None:
        rank = max(a.ndim, b.ndim)
        a, b = (x[(slice(None), *[None] * (rank - x.ndim))] for x in (a, b))
    return operator(a, b, *options)


def _differentiate(plain: Callable[..., Results], a: Tensor, b: Any, *options: Any) -> Results:
    if not modes.wants_derivatives(a, b):
        return plain(a, b, *options)
    problem = Problem(*options)
    w, v, info = operators.record(_Derivatives, plain, a, b, problem.whole())
    if problem.subset_by_index is not None:
        wanted = slice(*problem.columns(a.shape[-1]))
        w, v = w[..., wanted].contiguous(), v[..., wanted].contiguous()
    return w, v if problem.vectors else v.new_empty((*v.shape[:-1], 0)), info


class _Derivatives(operators.Node):
    @staticmethod
    def forward(ctx: Any, plain: Callable[..., Results], a: Tensor, b: Any, problem: Any) -> Any:
        w, v, info = plain(a, b, *problem)
        ctx.problem = problem
        ctx.save_for_backward(w, v)
        ctx.save_for_forward(w, v, a)
        ctx.set_materialize_grads(False)
        return w, v, info

    @staticmethod
    def tangents(ctx: Any, saved: list[Tensor], _: None, da: Any, db: Any, __: None) -> tuple:
        w, v, a = saved
        solved = Eigenpairs.of(ALGEBRA, w, v, ctx.problem.type, again=True)
        dw, dv = solved.tangents(a, ctx.problem.lower, da, db)
        return dw.to(w.dtype), dv.to(v.dtype), None

    @staticmethod
    def backward(ctx: Any, grad_w: Tensor | None, grad_v: Tensor | None, _: None) -> tuple:
        if grad_w is None and grad_v is None:
            return (None,) * 4
        (w, v), of_b = ctx.saved_tensors, ctx.needs_input_grad[2]
        # Autograd rounds them, and sums over the axes along which an operand was broadcast.
        return None, *_gradients(w, v, grad_w, grad_v, ctx.problem.type, of_b), None


def _gradients(w: Tensor, v: Tensor, grad_w: Any, grad_v: Any, type: int, of_b: bool) -> tuple:
    again = modes.may_differentiate_backward()
    if not again and type == 1 and not of_b and tensors.on_gpu(v):
        import stedc.interop.torch.fused as fused

        if fused.takes(v, w, grad_w, grad_v):
            return fused.eigenpairs_gradient(w, v, grad_w, grad_v), None
    return Eigenpairs.of(ALGEBRA, w, v, type, again).gradients(grad_w, grad_v, of_b)


_UNCHECKED = operators.define(
    f"solve{_SIGNATURE}", partial(_run, False), _shapes, _batched, _differentiate
)
_CHECKED = operators.define(
    f"eigh{_SIGNATURE}", partial(_run, True), _shapes, _batched, _differentiate, waits=True
)
