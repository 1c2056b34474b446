"""A function of tensors: a solve, f on its eigenvalues, and the operator stedc::compose.

That operator takes the derivative straight to A, past the eigenvectors. Its other inputs have
derivatives only so that the formula can be differentiated again. An eager call on small
matrices on the GPU takes one kernel in place of f and the operator.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from stedc.calculus.matrix_function import Linearized, MatrixFunction, compose
from stedc.interop.problem import Problem
from stedc.interop.torch import eigenpairs, modes, operators, tensors
from stedc.interop.torch.algebra import ALGEBRA
from stedc.status import check_function


def evaluate(a: Tensor, function: MatrixFunction) -> Tensor:
    """a is square, and has a dtype that needs no conversion."""
    problem = Problem.standard(function.lower, True, function.device)
    w, v, info = eigenpairs.solve(a, None, problem, check=False)
    eager = modes.is_eager(a)
    if eager and tensors.on_gpu(v) and not modes.in_forward_mode():
        import stedc.interop.torch.fused as fused

        if fused.knows(function) and fused.takes(v):
            if modes.wants_derivatives(a):
                return _Fused.apply(a, w, v, info, function)
            return _compose_fused(w, v, info, function)
    mapped = function.of_spectrum(ALGEBRA, w, not eager or modes.wants_derivatives(a))
    operands = a, w, v, mapped.values, mapped.differences
    result = _differentiate(_compose, *operands) if eager else _COMPOSE(*operands)
    if not function.check:
        return result
    status = mapped.status(ALGEBRA, info)
    if eager:
        check_function(status, function.f.name)
        return result
    return result + _CHECK(status, function.f.name)[..., None, None]  # or it would be dead code


def _compose(a: Tensor, w: Tensor, v: Tensor, values: Tensor, differences: Any) -> Tensor:
    return compose(ALGEBRA, v, values).contiguous()


def _differentiate(plain: Callable[..., Tensor], *operands: Any) -> Tensor:
    a, _, _, values, _ = operands
    if not modes.wants_derivatives(a, values):
        return plain(*operands)
    return operators.record(_Derivatives, plain, *operands)


class _Derivatives(operators.Node):
    @staticmethod
    def forward(ctx: Any, plain: Callable[..., Tensor], *operands: Any) -> Tensor:
        _, w, v, _, differences = operands
        ctx.save_for_backward(w, v, differences)
        ctx.save_for_forward(w, v, differences)
        ctx.set_materialize_grads(False)
        return plain(*operands)

    @staticmethod
    def tangents(ctx: Any, saved: list[Tensor], *tangents: Tensor | None) -> Tensor:
        (_, da, _, _, dvalues, _), (w, v, differences) = tangents, saved
        linearized = Linearized.of(ALGEBRA, w, v, differences, again=True)
        return linearized.tangent(da, dvalues).to(v.dtype)

    @staticmethod
    def backward(ctx: Any, grad: Tensor | None) -> tuple:
        if grad is None:
            return (None,) * 6
        (_, of_a, _, _, of_values, _), (w, v, differences) = ctx.needs_input_grad, ctx.saved_tensors
        again = modes.may_differentiate_backward()
        linearized = Linearized.of(ALGEBRA, w, v, differences, again)
        grad_a, grad_values = linearized.gradients(grad, of_a, of_values)
        return None, grad_a, None, None, grad_values, None


def _compose_fused(w: Tensor, v: Tensor, info: Tensor, function: MatrixFunction) -> Tensor:
    import stedc.interop.torch.fused as fused

    result, status = fused.compose(w, v, info, function)
    if function.check:
        check_function(status, function.f.name)
    return result


class _Fused(operators.Node):
    """It keeps no divided differences. A backward pass that the kernel cannot serve forms them."""

    @staticmethod
    def forward(ctx: Any, a: Tensor, w: Tensor, v: Tensor, info: Tensor, function: Any) -> Tensor:
        ctx.function = function
        ctx.save_for_backward(w, v)
        ctx.set_materialize_grads(False)
        return _compose_fused(w, v, info, function)

    @staticmethod
    def backward(ctx: Any, grad: Tensor | None) -> tuple:
        import stedc.interop.torch.fused as fused

        if grad is None:
            return (None,) * 5
        (w, v), again = ctx.saved_tensors, modes.may_differentiate_backward()
        if not again and fused.takes(v, w, grad):
            grad_a = fused.function_gradient(w, v, grad, ctx.function)
        else:
            differences = ctx.function.of_spectrum(ALGEBRA, w, differentiable=True).differences
            grad_a, _ = Linearized.of(ALGEBRA, w, v, differences, again).gradients(
                grad, True, False
            )
        return grad_a, None, None, None, None


def _check(info: Tensor, name: str) -> Tensor:
    check_function(info, name)
    return torch.zeros_like(info)


_COMPOSE = operators.define(
    "compose(Tensor a, Tensor w, Tensor v, Tensor values, Tensor differences) -> Tensor",
    _compose,
    lambda a, *_: a.new_empty(a.shape),
    lambda operator, size, axes, *operands: operator(*operators.batch_first(size, axes, operands)),
    _differentiate,
)
_CHECK = operators.define(
    "check(Tensor info, str name) -> Tensor",
    _check,
    lambda info, _: torch.empty_like(info),
    lambda operator, _, axes, info, name: operator(info.movedim(axes[0], 0), name),
    waits=True,
)
