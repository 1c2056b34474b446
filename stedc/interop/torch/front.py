"""What the public functions do with tensors. torch.compile can trace all of this."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from stedc.api.matrix_function import evaluate
from stedc.api.operands import common_batch
from stedc.interop.problem import Call, Problem, traceable
from stedc.interop.torch import eigenpairs, matrix_function, modes, tensors
from stedc.interop.torch.errors import LinAlgError
from stedc.interop.torch.plain import call_plainly
from stedc.interop.views import Solver
from stedc.status import Solution


def call_on_tensors(solver: Solver, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    if solver.function is evaluate:
        return matrix_function.evaluate(square(args[0]), args[1])
    given = [x for x in (*args, *kwargs.values()) if isinstance(x, Tensor)]
    if modes.is_eager(*given) and not modes.wants_derivatives(*given):
        return call_plainly(solver, args, kwargs)
    if (call := traceable(solver.function, args, kwargs)) is not None:
        return _solve(call, given[0])
    return _call_untraced(solver, args, kwargs, given)


@modes.uncompiled
def _call_untraced(solver: Solver, args: Any, kwargs: dict[str, Any], given: list[Tensor]) -> Any:
    modes.refuse_gradients(*given)
    return call_plainly(solver, args, kwargs)


def eigh(
    a: Tensor, lower: bool, vectors: bool, device: str | None, out: Sequence[Tensor] | None
) -> Sequence[Tensor]:
    """The spelling of torch: (w, v), or (w,) without `vectors`."""
    if not (a.is_floating_point() or a.is_complex()):
        raise TypeError(f"expected a floating-point or complex tensor, got {a.dtype}")
    if out is not None:
        _check_out(a, out, 1 + vectors)
    problem = Problem.standard(lower, vectors, device)
    found = eigenpairs.solve(square(a), None, problem, check=True)[: 1 + vectors]
    return found if out is None else [tensors.store(found[i], x) for i, x in enumerate(out)]


def square(a: Tensor) -> Tensor:
    """a as square matrices of their solving dtype."""
    if a.ndim < 2 or a.shape[-1] != a.shape[-2]:
        raise LinAlgError(f"expected square matrices (..., n, n), got shape {tuple(a.shape)}")
    return tensors.widen(a) if a.is_floating_point() or a.is_complex() else a.double()


def _solve(call: Call, like: Tensor) -> Any:
    operands = [square(tensors.beside(like, x)) for x in call.operands]
    a, b = operands[0], None
    if len(operands) == 2:
        if a.device != (there := operands[1].device):
            raise ValueError(f"the arrays must be on one device, got {a.device} and {there}")
        if not torch.compiler.is_compiling():  # where the operator checks instead
            common_batch(tuple(a.shape), tuple(operands[1].shape))
        a, b = [x.to(torch.promote_types(a.dtype, operands[1].dtype)) for x in operands]
    if call.check_finite and modes.is_eager(a, b):
        for name, x in zip("ab", operands, strict=False):
            if not x.isfinite().all():
                raise ValueError(f"{name} must not contain infs or NaNs")
    problem = call.problem(a.shape[-1])
    w, v, info = eigenpairs.solve(a, b, problem, check=call.raises)
    return call.result(Solution(w, v if problem.vectors else None, info))


def _check_out(a: Tensor, out: Sequence[Tensor], count: int) -> None:
    if not isinstance(out, tuple | list) or [isinstance(x, Tensor) for x in out] != [True] * count:
        raise TypeError(f"out must be {'a tuple of two tensors' if count == 2 else 'a tensor'}")
    if modes.is_eager(a) and modes.wants_derivatives(a, *out):
        raise RuntimeError("a call with out= has no gradients, but a tensor requires them")
    solved = tensors.widen(a.new_empty(0))
    for x, dtype in zip(out, (solved.real.dtype, solved.dtype), strict=False):
        if x.dtype != dtype or x.device != a.device:
            raise RuntimeError(
                f"expected an out tensor of {dtype} on {a.device}, got {x.dtype} on {x.device}"
            )
