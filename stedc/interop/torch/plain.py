"""A solver on real tensors, with no derivatives."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from stedc.api import drivers
from stedc.interop.torch import tensors
from stedc.interop.torch.errors import LinAlgError
from stedc.interop.views import Library, Solver, call_on_views

TORCH = Library(
    tensors.ordered, tensors.view, lambda _, x: tensors.restore(x), tensors.mark_changed
)


def call_plainly(solver: Solver, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    if solver.function is drivers.syevd and len(args) == 1 and tensors.on_gpu(args[0]):
        from stedc.interop.torch.direct import solve

        if solution := solve(args[0], **kwargs):
            return solution
    try:
        return call_on_views(solver, TORCH, args, kwargs)
    except np.linalg.LinAlgError as error:
        raise LinAlgError(*error.args) from None
