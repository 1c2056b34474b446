"""What the public functions do with tensors."""

from collections.abc import Sequence
from typing import Any

from stedc.api import drivers
from stedc.interop.torch import tensors
from stedc.interop.views import Library, Solver, call_on_views

TORCH = Library(
    tensors.ordered, tensors.view, lambda _, x: tensors.restore(x), tensors.mark_changed
)


def call_on_tensors(solver: Solver, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    if solver.function is drivers.syevd and len(args) == 1 and args[0].is_cuda:
        from stedc.interop.torch.direct import solve

        if solution := solve(args[0], **kwargs):
            return solution
    return call_on_views(solver, TORCH, args, kwargs)
