"""CuPy on torch's device, stream and memory.

All that a call allocates comes from torch's allocator, on torch's current stream. Its results and
workspace therefore live as those of a torch operation do, across streams and in a captured graph.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial

import numpy as np
import torch

from stedc.gpu import runtime
from stedc.records import Array

runtime()  # names the extra if CuPy is missing

import cupy  # noqa: E402


class _Memory(cupy.cuda.UnownedMemory):
    """The storage of a tensor, which a result is made from again."""

    def __init__(self, storage: torch.UntypedStorage, ordinal: int) -> None:
        super().__init__(storage.data_ptr(), storage.nbytes(), storage, ordinal)
        self.storage = storage


@contextmanager
def as_torch(ordinal: int, stream: int) -> Iterator[None]:
    allocator = cupy.cuda.using_allocator(partial(_allocate, ordinal))
    with runtime().on_stream(ordinal, stream), allocator:
        yield


def view(x: torch.Tensor, dtype: np.dtype) -> Array:
    memory = _Memory(x.untyped_storage(), x.get_device())
    first = cupy.cuda.MemoryPointer(memory, x.storage_offset() * dtype.itemsize if x.numel() else 0)
    strides = None if x.is_contiguous() else [step * dtype.itemsize for step in x.stride()]
    return cupy.ndarray(tuple(x.shape), dtype, first, strides)


def restore(x: Array, dtype: torch.dtype) -> torch.Tensor:
    device = _device(x.data.device_id)
    if x.size == 0:
        return torch.empty(x.shape, dtype=dtype, device=device)
    memory, size = x.data.mem, x.itemsize
    offset, strides = (x.data.ptr - memory.ptr) // size, [step // size for step in x.strides]
    return torch.empty(0, dtype=dtype, device=device).set_(memory.storage, offset, x.shape, strides)


def _allocate(ordinal: int, size: int) -> cupy.cuda.MemoryPointer:
    storage = torch.empty(size, dtype=torch.uint8, device=_device(ordinal)).untyped_storage()
    return cupy.cuda.MemoryPointer(_Memory(storage, ordinal), 0)


@cache
def _device(ordinal: int) -> torch.device:
    return torch.device("cuda", ordinal)
