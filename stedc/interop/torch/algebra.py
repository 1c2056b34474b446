"""torch, as the formulas of `stedc.calculus` see it."""

from collections.abc import Callable

import torch
from torch import Tensor

from stedc.calculus.algebra import Algebra
from stedc.interop.torch import products


def _constant(x: Tensor) -> Tensor:
    if torch.compiler.is_compiling() or not torch._C._functorch.is_legacy_batchedtensor(x):
        return x.detach()
    with torch.no_grad():  # a gradient under `is_grads_batched` has no `detach`
        return x.clone()


def _has_saved_tensor_hooks() -> bool:
    try:
        with torch.autograd.graph.disable_saved_tensors_hooks(""):
            return False
    except RuntimeError:
        return True


def _slopes(f: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    if not torch.compiler.is_compiling() and _has_saved_tensor_hooks():
        return torch.func.jvp(f, (x,), (torch.ones_like(x),))[1]  # `vjp` fails in a checkpoint
    values, pull_back = torch.func.vjp(f, x)
    return pull_back(torch.ones_like(values))[0]


ALGEBRA = Algebra(
    xp=torch,
    constant=_constant,
    widen=products.widen,
    cast=lambda x, dtype: x.to(dtype),
    multiply=products.multiply,
    inverse=lambda x: torch.linalg.inv_ex(x).inverse,
    diagonal_matrix=torch.diag_embed,
    slopes=_slopes,
)
