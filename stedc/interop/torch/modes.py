"""What is going on around a call: differentiation, mapping, tracing or compiling."""

import sys
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad


def unpacked(x: Tensor) -> Any:
    return forward_ad.unpack_dual(x, level=0)


def in_forward_mode() -> bool:
    """Whether a tensor of an eager call may carry a tangent."""
    return forward_ad._current_level >= 0


def may_differentiate_backward() -> bool:
    """Whether the backward pass that is running may itself be differentiated."""
    return torch.is_grad_enabled() or in_forward_mode() or not is_eager()


def is_eager(*tensors: Tensor | None) -> bool:
    """Whether nothing compiles, maps or traces the call. An operator then only costs time."""
    if torch.compiler.is_compiling() or torch._C._are_functorch_transforms_active():
        return False
    if torch._C._len_torch_dispatch_stack() or torch._C._is_tracing():
        return False
    return not [x for x in tensors if x is not None and (type(x) not in _PLAIN or x.is_meta)]


_PLAIN = Tensor, torch.nn.Parameter


def have_entries(*tensors: Tensor | None) -> bool:
    """Whether their numbers lie at their addresses. Autograd also passes on tensors that are
    sparse, batched, left over from a transform, or zeros without memory."""
    for x in tensors:
        if x is not None and not (type(x) in _PLAIN and torch._C._has_storage(x) and x.data_ptr()):
            return False
    return True


def wants_derivatives(*tensors: Tensor | None, eager: bool = False) -> bool:
    """At this level, in either mode. `eager` says that the caller has asked `is_eager`."""
    if torch.is_grad_enabled() and [x for x in tensors if x is not None and x.requires_grad]:
        return True
    if not in_forward_mode() and (eager or is_eager()):  # a compiled graph does not show its level
        return False
    return any(x is not None and unpacked(x).tangent is not None for x in tensors)


def without_gradients(name: str) -> RuntimeError:
    return RuntimeError(f"{name} has no gradients, but a tensor requires them: detach it")


def uncompiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function`, hidden from the compiler, which takes seconds to import if it is not yet."""
    hidden = torch._disable_dynamo(function)

    def call(*args: Any, **kwargs: Any) -> Any:
        return (hidden if "torch._dynamo" in sys.modules else function)(*args, **kwargs)

    return call
