"""Operators whose derivatives nest as those of torch's own do.

`torch.library.custom_op` has no forward mode. The `jvp` of an `autograd.Function` is invisible to
an outer forward mode and to the compiler, which both then take it for zero. So each operator here
has a kernel of its own for the dispatch key Autograd, which every level of `torch.func` passes
through. That kernel applies a `Node`, whose formulas are ordinary operations to outer levels.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd import forward_ad
from torch.autograd.function import _SingleLevelFunction

from stedc.interop.torch.modes import uncompiled, unpacked

_LIBRARY = torch.library.Library("stedc", "DEF")
_WAITING = [torch.Tag.cudagraph_unsafe] if hasattr(torch.Tag, "cudagraph_unsafe") else []  # 2.8


class Node(_SingleLevelFunction):
    """An operator's derivatives, for the innermost level of differentiation alone.

    A subclass has `forward`, `backward`, and `tangents(ctx, saved tensors, *input tangents)`.
    """

    @classmethod
    def jvp(cls, ctx: Any, *tangents: Tensor | None) -> Any:
        with forward_ad._set_fwd_grad_enabled(True):  # for outer levels
            saved = [x if x is None else unpacked(x).primal for x in ctx.saved_tensors]
            return cls.tangents(ctx, saved, *tangents)


def define(
    schema: str,
    run: Callable[..., Any],
    shapes: Callable[..., Any],
    batched: Callable[..., Any],
    differentiate: Callable[..., Any] | None = None,
    waits: bool = False,
) -> Any:
    """The operator stedc::name.

    Args:
        run, shapes: give its results for real tensors, and for fake ones.
        batched: (operator, batch size, axes, *arguments) gives results with a leading batch axis.
        differentiate: (plain, *arguments), where `plain` is the operator without derivatives.
        waits: whether it waits for the GPU, which a captured graph cannot do.
    """
    name = _LIBRARY.define(schema, tags=_WAITING if waits else [])
    operator = getattr(torch.ops.stedc, name).default

    def plain(*arguments: object) -> Any:
        with torch._C._AutoDispatchBelowAutograd():
            return operator(*arguments)

    def autograd(*arguments: object) -> Any:
        return differentiate(plain, *arguments) if differentiate else plain(*arguments)

    def vmap(info: Any, axes: tuple, *arguments: object) -> tuple[Any, int]:
        return batched(operator, info.batch_size, axes, *arguments), 0

    _LIBRARY.impl(name, uncompiled(run), "CompositeExplicitAutograd")
    _LIBRARY.impl(name, uncompiled(autograd), "Autograd")
    torch.library.register_fake(operator, shapes, lib=_LIBRARY)
    torch.library.register_vmap(operator, uncompiled(vmap), lib=_LIBRARY)
    return operator


def record(node: type[Node], plain: Callable[..., Any], *arguments: object) -> Any:
    """`node.apply(plain, *arguments)`."""
    if not torch._C._are_functorch_transforms_active():
        return node.apply(plain, *arguments)

    def for_outer_levels(*arguments: object) -> Any:  # `apply` has switched both modes off
        with torch.enable_grad(), forward_ad._set_fwd_grad_enabled(True):
            return plain(*arguments)

    with enable_single_level_autograd_function():
        return node.apply(for_outer_levels, *arguments)


def batch_first(size: int, axes: Sequence[int | None], tensors: Sequence[Any]) -> list[Any]:
    """For a rule of vmap: each tensor with the mapped axis in front, whether it had one or not."""
    return [
        x if x is None else x.expand(size, *x.shape) if axis is None else x.movedim(axis, 0)
        for x, axis in zip(tensors, axes, strict=False)
    ]
