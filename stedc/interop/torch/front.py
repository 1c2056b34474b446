"""The adapter of torch. torch.compile can trace all of this."""

import sys
from typing import Any

import numpy as np
import torch
from torch import Tensor

from stedc.interop.libraries import check_one_device, check_together
from stedc.interop.torch import modes, operators, plain
from stedc.interop.torch.algebra import algebra, cast
from stedc.interop.torch.derivatives import differentiate
from stedc.interop.torch.errors import LinAlgError
from stedc.operation import Arrays, Call, Layout, layout_of

xp, has_values, breaks_for_values = torch, modes.is_eager, modes.uncompiled(modes.is_eager)
wants_derivatives = modes.wants_derivatives


def solve(call: Call, operands: Arrays) -> Any:
    operands = _together(operands) if len(operands) > 1 else operands
    eager, operation = modes.is_eager(*operands), call.operation
    tracked = eager and modes.wants_derivatives(*operands, eager=True)
    if eager and not tracked and operation.pipeline:
        return plain.solve(call, operands)
    if not eager and (distributed := sys.modules.get("torch.distributed.tensor")):
        for x in operands:
            if isinstance(x, distributed.DTensor):
                return _on_every_rank(call, operands, x.device_mesh, distributed)
    layout = (
        layout_of(call, operands, False)
        if torch.compiler.is_compiling()
        else _layout(call, operands, eager)
    )
    pairs = zip(operands, layout.operands, strict=True)
    operands = [spec and cast(x, getattr(torch, spec.dtype)) for x, spec in pairs]
    if operation.formula and not operation.derivatives:
        return operation.formula(ALGEBRA, call, *operands)
    call = call._replace(overwrite=(), window=None) if call.overwrite or call.window else call
    if not eager:
        return OPERATORS.solve(call, operands, layout.results)
    if not tracked:  # an operator would only cost time
        return OPERATORS.run(call, operands)
    if operation.formula or not call.raises:
        return differentiate(ALGEBRA, OPERATORS.run, call, operands, type(layout.results))
    # The wait comes last, so that autograd records the call while the GPU is still at work.
    unchecked = call._replace(raises=False)
    results = differentiate(ALGEBRA, plain.solve, unchecked, operands, type(layout.results))
    plain.check(call, results)
    return results


def _layout(call: Call, operands: Arrays, eager: bool) -> Layout:
    try:
        return layout_of(call, operands, eager)
    except np.linalg.LinAlgError as error:
        raise LinAlgError(*error.args) from None


def _together(operands: Arrays) -> Arrays:
    """All as tensors. A NumPy array goes to their device, and so does a number on the CPU."""
    homes = {x.device if isinstance(x, Tensor) else type(x) for x in operands if x is not None}
    if len(homes) == 1:
        return operands
    given = [x for x in operands if isinstance(x, Tensor)]
    check_together(given[0], operands)
    places = [x.device for x in given if x.ndim or not x.is_cpu] or [given[0].device]
    check_one_device(places)

    def placed(x: Any) -> Tensor:
        x = x if isinstance(x, Tensor) else torch.as_tensor(x.copy())
        return x if x.device == places[0] else x.to(places[0])

    return [x if x is None else placed(x) for x in operands]


def _on_every_rank(call: Call, operands: Arrays, mesh: Any, distributed: Any) -> Any:
    """Each rank solves the whole of a DTensor, and the results are replicated."""
    whole = [x.full_tensor() if isinstance(x, distributed.DTensor) else x for x in operands]
    results, placements = solve(call, whole), [distributed.Replicate()] * mesh.ndim
    spread = [
        x if x is None else distributed.DTensor.from_local(x, mesh, placements) for x in results
    ]
    return type(results)(*spread)


ALGEBRA = algebra(solve)
OPERATORS = operators.Operators(ALGEBRA)
