"""torch, as formulas and derivative rules see it."""

from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch import Tensor

from stedc.calculus.algebra import Algebra
from stedc.gpu import runtime
from stedc.interop.torch import modes, plain, tensors
from stedc.solvers.product import PRODUCT

_DOUBLE = torch.float64, torch.complex128


def cast(x: Tensor, dtype: torch.dtype) -> Tensor:
    return x if x.dtype == dtype else x.to(dtype)


def _stays_single(x: Tensor) -> bool:
    """Products are formed in double precision, unless the card is slow at that.

    Neither autocast nor TF32 touches them then. One in single precision escapes them as `PRODUCT`.
    """
    return x.dtype not in _DOUBLE and tensors.on_gpu(x) and _is_slow(x.device.index or 0)


def _is_slow(ordinal: int) -> bool:
    return _ask_card(ordinal)


# What `torch.compiler.assume_constant_result` sets, less its seconds of importing the compiler.
_is_slow._dynamo_marked_constant = True  # type: ignore[attr-defined]


@cache
def _ask_card(ordinal: int) -> bool:
    return runtime().describe(ordinal).has_slow_float64


def _fused(v: Tensor, *others: Tensor | None, sends: bool = False) -> Callable[..., Any] | None:
    if not modes.is_eager(v) or modes.in_forward_mode():
        return None
    if not (tensors.on_gpu(v) or (sends and v.is_cpu)):
        return None
    return plain.solve if modes.have_entries(v, *others) else None


def _is_differentiated(*arrays: Tensor) -> bool:
    return not modes.is_eager(*arrays) or modes.wants_derivatives(*arrays)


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


def _linearized(f: Callable[[Tensor], Tensor], x: Tensor) -> Callable[[Tensor], Tensor]:
    if not torch.compiler.is_compiling() and _has_saved_tensor_hooks():
        return lambda t: torch.func.jvp(f, (x,), (t,))[1]  # `vjp` fails in a checkpoint
    pull_back = torch.func.vjp(f, x)[1]

    def along(t: Tensor) -> Tensor:
        if torch.compiler.is_compiling():
            return pull_back(t)[0]
        # To wake autograd's thread for the GPU would take longer than these few operations.
        with torch.autograd.set_multithreading_enabled(False):
            return pull_back(t)[0]

    return along


def algebra(solve: Callable[..., Any]) -> Algebra:
    return Algebra(
        xp=torch,
        solve=solve,
        widen=lambda x: (
            x if _stays_single(x) else x.to(torch.promote_types(x.dtype, torch.float64))
        ),
        multiply=lambda a, b: a @ b if a.dtype in _DOUBLE else solve(PRODUCT, (a, b)).product,
        fused=_fused,
        has_values=modes.is_eager,
        stays_single=_stays_single,
        is_differentiated=_is_differentiated,
        unless_differentiated=lambda plain, general, x: (
            general if _is_differentiated(x) else plain
        )(x),
        constant=_constant,
        cast=cast,
        inverse=lambda x: torch.linalg.inv_ex(x).inverse,
        diagonal_matrix=torch.diag_embed,
        linearized=_linearized,
    )
