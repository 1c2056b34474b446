"""An operation's derivative rules as a node of autograd, for the innermost level alone.

The rules are ordinary operations to all outer levels, which is what lets derivatives nest.
"""

from collections.abc import Callable
from functools import lru_cache
from itertools import zip_longest
from typing import Any

import torch
from torch import Tensor
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd import forward_ad
from torch.autograd.function import _SingleLevelFunction

from stedc.calculus.algebra import Algebra
from stedc.interop.torch import modes
from stedc.operation import Arrays, Call, Point

Plain = Callable[[Call, Arrays], Any]  # gives the results without their derivatives


def differentiate(
    algebra: Algebra, plain: Plain, call: Call, operands: Arrays, record: type
) -> Any:
    """For operands of which some want a derivative."""
    rules = call.operation.derivatives
    if rules is None:
        raise modes.without_gradients(call.operation.name)
    options = rules.complete(call.options)
    whole = call if options == call.options else call._replace(options=options)
    if not torch._C._are_functorch_transforms_active():
        found = _Node.apply((algebra, plain, whole, record), *operands)
    else:

        def for_outer_levels(*arguments: Any) -> Any:  # `apply` has switched both modes off
            with torch.enable_grad(), forward_ad._set_fwd_grad_enabled(True):
                return plain(*arguments)

        with enable_single_level_autograd_function():
            found = _Node.apply((algebra, for_outer_levels, whole, record), *operands)
    if whole is call or (cut := rules.cut(found, call.options)) is found:
        return record(*found)
    return record(*(x if x is None else x.contiguous() for x in cut))


class _Node(_SingleLevelFunction):
    @staticmethod
    def forward(ctx: Any, what: tuple, *operands: Tensor | None) -> tuple:
        ctx.algebra, plain, ctx.call, ctx.record = what
        results = plain(ctx.call, operands)
        arrays, kept = (*operands, *results), _kept(ctx.call.operation, ctx.record)
        ctx.save_for_backward(
            *[x if keeps else None for x, keeps in zip(arrays, kept, strict=True)]
        )
        ctx.save_for_forward(*arrays)
        ctx.set_materialize_grads(False)
        return tuple(results)

    @staticmethod
    def jvp(ctx: Any, _: None, *changes: Tensor | None) -> tuple:
        with forward_ad._set_fwd_grad_enabled(True):  # for outer levels
            saved = [x if x is None else modes.unpacked(x).primal for x in ctx.saved_tensors]
            at = _point(ctx, saved, again=True)
            pairs = zip_longest(at.results, ctx.call.operation.derivatives.tangents(at, changes))
            return tuple(_fitted(dx, x) for x, dx in pairs)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor | None) -> tuple:
        """Autograd rounds the gradients, and sums over the axes along which one was broadcast."""
        needed, found = ctx.needs_input_grad[1:], ()
        if [x for x in grads if x is not None]:
            at = _point(ctx, ctx.saved_tensors, modes.may_differentiate_backward())
            found = ctx.call.operation.derivatives.gradients(at, grads, needed)
        return None, *[x if wanted else None for x, wanted in zip_longest(found, needed)]


@lru_cache(maxsize=64)
def _kept(operation: Any, record: Any) -> list[bool]:
    names = *(x.name for x in operation.operands), *record._fields
    return [name in operation.derivatives.keeps for name in names]


def _point(ctx: Any, saved: list[Any], again: bool) -> Point:
    count, call = len(ctx.call.operation.operands), ctx.call
    call = call._replace(raises=False, check_finite=False) if call.raises else call
    return Point(ctx.algebra, call, saved[:count], ctx.record(*saved[count:]), again)


def _fitted(tangent: Tensor | None, result: Tensor | None) -> Tensor | None:
    if result is None or not (result.is_floating_point() or result.is_complex()):
        return None
    return (
        torch.zeros_like(result) if tangent is None else tangent.to(result.dtype).expand_as(result)
    )
