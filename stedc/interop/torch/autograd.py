"""`linalg.eigh` as the torch operator `stedc::eigh`: derivatives, shapes and batching.

With A = V Λ Vᴴ and P = Vᴴ dA V,  dλ = diag(P)  and  dV = V (F ∘ P),  where F[i, j] is
1 / (λ[j] - λ[i]), or 0 where those two eigenvalues cannot be told apart.
"""

from typing import Any

import torch
from torch import Tensor

from stedc.api import drivers
from stedc.arrays import check_square
from stedc.interop.torch import tensors
from stedc.interop.torch.front import call_on_tensors
from stedc.interop.views import Solver

# Eigenvalues at most this many times eps max|λ| apart count as one repeated eigenvalue.
RESOLUTION = 16

_SYEVD = Solver.of(drivers.syevd, "a")


def eigh(a: Tensor, lower: bool, vectors: bool, device: str | None) -> tuple[Tensor, Tensor]:
    """(w, v). Without `vectors`, v is of no use."""
    check_square(tuple(a.shape))
    if not (a.is_floating_point() or a.is_complex()):
        raise TypeError(f"expected a floating-point or complex tensor, got {a.dtype}")
    vectors = vectors or (a.requires_grad and torch.is_grad_enabled())
    # The compiler cannot trace a forward derivative, and an operator cannot have one.
    if torch.compiler.is_compiling():
        return _operator(tensors.widen(a), lower, vectors, device)
    solve = _solve if _is_plain(a) else _Differentiable.apply
    return solve(tensors.widen(a), lower, vectors, device)


def _is_plain(a: Tensor) -> bool:
    """Whether nothing differentiates, maps or traces the call. The operator then only costs."""
    return (
        type(a) is Tensor
        and (a.is_cuda or a.is_cpu)
        and not torch._C._are_functorch_transforms_active()
        and not (torch._C._len_torch_dispatch_stack() or torch.jit.is_tracing())
        and not tensors.wants_derivatives(a)
    )


def _solve(a: Tensor, lower: bool, vectors: bool, device: str | None) -> tuple[Tensor, Tensor]:
    options = {"lower": lower, "vectors": vectors, "device": device}
    w, v, _ = call_on_tensors(_SYEVD, [a], options).check()
    return w.contiguous(), v.contiguous() if vectors else a.new_empty((*a.shape[:-1], 0))


# It waits for the status of the solve, which a captured graph cannot do.
@torch.library.custom_op("stedc::eigh", mutates_args=(), tags=[torch.Tag.cudagraph_unsafe])
def _operator(a: Tensor, lower: bool, vectors: bool, device: str | None) -> tuple[Tensor, Tensor]:
    return _solve(a.detach(), lower, vectors, device)


@_operator.register_fake
def _shapes(a: Tensor, lower: bool, vectors: bool, device: str | None) -> tuple[Tensor, Tensor]:
    w = a.new_empty(a.shape[:-1], dtype=a.dtype.to_real())
    return w, a.new_empty(a.shape if vectors else (*a.shape[:-1], 0))


@_operator.register_vmap
def _batched(_: Any, axes: tuple, a: Tensor, *options: Any) -> tuple[Any, tuple[int, int]]:
    return _operator(a.movedim(axes[0], 0), *options), (0, 0)


class _Differentiable(torch.autograd.Function):
    """Products are formed in double precision, which neither autocast nor TF32 touches."""

    generate_vmap_rule = True

    @staticmethod
    def forward(a: Tensor, lower: bool, vectors: bool, device: str | None) -> tuple[Tensor, Tensor]:
        return _operator(a, lower, vectors, device)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple, output: tuple[Tensor, Tensor]) -> None:
        a, ctx.lower, ctx.vectors, ctx.device = inputs
        saved = output if ctx.vectors else (a,)
        ctx.save_for_backward(*saved)
        ctx.save_for_forward(*saved)
        ctx.set_materialize_grads(False)

    @staticmethod
    def backward(ctx: Any, grad_w: Tensor | None, grad_v: Tensor | None) -> tuple:
        w, v = _eigenpairs(ctx)
        q = _double(v)
        left = torch.zeros_like(q) if grad_w is None else q * grad_w.unsqueeze(-2)
        if grad_v is not None and ctx.vectors:
            overlap = q.mH @ _double(grad_v)
            left = left + q @ ((overlap - overlap.mH) / 2 * _inverse_gaps(w))
        return (left @ q.mH).to(v.dtype), None, None, None

    @staticmethod
    def jvp(ctx: Any, da: Tensor, *_: None) -> tuple[Tensor, Tensor]:
        w, v = _eigenpairs(ctx)
        q = _double(v)
        projected = q.mH @ _double(da) @ q
        projected = (projected + projected.mH) / 2
        dw = projected.diagonal(dim1=-2, dim2=-1).real
        dv = q @ (projected * _inverse_gaps(w)) if ctx.vectors else q[..., :0]
        return dw.to(w.dtype), dv.to(v.dtype)


_operator.register_autograd(_Differentiable.backward, setup_context=_Differentiable.setup_context)


def _eigenpairs(ctx: Any) -> tuple[Tensor, Tensor]:
    """Under vmap and in forward mode, a tensor does not show that derivatives will be wanted."""
    if ctx.vectors:
        return ctx.saved_tensors
    return eigh(ctx.saved_tensors[0], ctx.lower, True, ctx.device)


def _inverse_gaps(w: Tensor) -> Tensor:
    wide = _double(w)
    gaps = wide.unsqueeze(-2) - wide.unsqueeze(-1)
    largest = torch.maximum(-wide[..., :1], wide[..., -1:]).unsqueeze(-1)
    apart = gaps.abs() > RESOLUTION * torch.finfo(w.dtype).eps * largest
    return apart / torch.where(apart, gaps, 1)


def _double(x: Tensor) -> Tensor:
    return x.to(torch.complex128 if x.is_complex() else torch.float64)
