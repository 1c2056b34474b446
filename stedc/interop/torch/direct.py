"""The plain `syevd` of a CUDA tensor, by addresses alone. CuPy views would triple its host time."""

from functools import lru_cache

import numpy as np
import torch

from stedc import pipeline
from stedc.backends import stock_stages
from stedc.interop.torch import memory, tensors
from stedc.kernels.launch import batching, runtime
from stedc.kernels.launch.device import Device
from stedc.status import Solution

_SOLVED_AS_GIVEN = {torch.float32, torch.float64, torch.complex64, torch.complex128}


def solve(
    a: torch.Tensor,
    *,
    lower: bool = True,
    vectors: bool = True,
    device: object = None,
    **others: object,
) -> Solution | None:
    """None for any call that needs a check, a conversion or another option."""
    shape = a.shape
    if others or device not in (None, "cuda"):
        return None
    if a.dtype not in _SOLVED_AS_GIVEN or a.layout != torch.strided or a.is_nested:
        return None
    if len(shape) < 2 or shape[-1] != shape[-2] or 0 in shape:
        return None
    if not a.is_contiguous() or a.is_conj() or a.is_neg():
        return None
    ordinal = a.get_device()
    with runtime.on_device(ordinal):
        schedule, layouts = _schedule(shape, a.dtype, bool(lower), bool(vectors), runtime.device())
        try:
            schedule.make_room()
            arrays = [x and a.new_empty(x[0], dtype=x[1]) for x in layouts]
            workspace, *results = [0 if x is None else x.data_ptr() for x in arrays]
            schedule.run(workspace, results, [a.data_ptr()], tensors.current_stream(ordinal))
        except MemoryError as error:
            raise memory.out_of_memory(error) from None
    return Solution(*arrays[1:])


@lru_cache(maxsize=256)
def _schedule(
    shape: torch.Size, dtype: torch.dtype, lower: bool, vectors: bool, device: Device
) -> tuple[batching.Schedule, list]:
    """With the shape and dtype of the workspace and of each result, or None."""
    batch, n, entries = shape[:-2], shape[-1], tensors.NUMPY_DTYPES[dtype]
    layout = batching.contiguous_spec((batch.numel(), n, n), entries)
    options = lower, vectors, stock_stages("cuda")
    schedule = batching.schedule(pipeline.solve_dense, (layout,), options, device)
    size = schedule.workspace_bytes
    results = [x and ((*batch, *x[0][1:]), x[1]) for x in schedule.results]
    layouts = [((size,), np.dtype(np.uint8)) if size else None, *results]
    return schedule, [x and (x[0], tensors.TORCH_DTYPES[x[1]]) for x in layouts]
