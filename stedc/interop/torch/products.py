"""The precision of the formulas' products: double, but single on a card that is slow in double.

Neither autocast nor TF32 touches a product in double precision. One in single precision escapes
them as the operator stedc::product.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch import Tensor

from stedc.calculus.algebra import adjoint
from stedc.interop.torch import modes, operators, tensors

_DOUBLE = torch.float64, torch.complex128


def stays_single(x: Tensor) -> bool:
    return x.dtype not in _DOUBLE and tensors.on_gpu(x) and _is_slow(x.device.index or 0)


def widen(x: Tensor) -> Tensor:
    return x if stays_single(x) else x.to(torch.promote_types(x.dtype, torch.float64))


def multiply(a: Tensor, b: Tensor) -> Tensor:
    """Of square matrices that have been through `widen`."""
    return a @ b if a.dtype in _DOUBLE else _PRODUCT(a, b)


def _is_slow(ordinal: int) -> bool:
    return _ask_card(ordinal)


# What `torch.compiler.assume_constant_result` sets, less its seconds of importing the compiler.
_is_slow._dynamo_marked_constant = True  # type: ignore[attr-defined]


@cache
def _ask_card(ordinal: int) -> bool:
    from stedc.kernels.launch import runtime

    return runtime.describe(ordinal).has_slow_float64


def _run(a: Tensor, b: Tensor) -> Tensor:
    from stedc.kernels.common.matmul import matmul

    with tensors.ordered(a):
        return tensors.restore(matmul(tensors.view(a), tensors.view(b)))


def _batched(operator: Any, size: int, axes: tuple, *operands: Tensor) -> Tensor:
    pair = operators.batch_first(size, axes, operands)
    rank = max(x.ndim for x in pair)
    return operator(*(x[(slice(None), *[None] * (rank - x.ndim))] for x in pair))


def _differentiate(plain: Callable[..., Tensor], a: Tensor, b: Tensor) -> Tensor:
    if modes.wants_derivatives(a, b):
        return operators.record(_Derivatives, plain, a, b)
    return plain(a, b)


class _Derivatives(operators.Node):
    @staticmethod
    def forward(ctx: Any, plain: Callable[..., Tensor], a: Tensor, b: Tensor) -> Tensor:
        ctx.save_for_backward(a, b)
        ctx.save_for_forward(a, b)
        return plain(a, b)

    @staticmethod
    def tangents(ctx: Any, saved: list[Tensor], _: None, da: Tensor, db: Tensor) -> Tensor:
        a, b = saved
        return _PRODUCT(da, b) + _PRODUCT(a, db)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple:
        (a, b), (_, of_a, of_b) = ctx.saved_tensors, ctx.needs_input_grad
        return (
            None,
            _PRODUCT(grad, adjoint(b)) if of_a else None,
            _PRODUCT(adjoint(a), grad) if of_b else None,
        )


_PRODUCT = operators.define(
    "product(Tensor a, Tensor b) -> Tensor",
    _run,
    lambda a, b: a.new_empty(torch.broadcast_shapes(a.shape, b.shape)),
    _batched,
    _differentiate,
)
