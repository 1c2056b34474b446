"""The arrays of a list that differ only in their entries, and that kernels can read as they are.

A list may hold hundreds of small matrices, each of which the GPU solves in under a microsecond. So
whatever can be worked out once for all that are alike is not worked out for each.
"""

import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from stedc.operation import Bound
from stedc.records import Array


class Form(NamedTuple):
    """All that a call depends on, of an array that is not traced and needs no gradient."""

    library: str  # "numpy", "cupy" or "torch"
    ordinal: int  # of its GPU
    dtype: Any
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in its library's unit


class Alike(NamedTuple):
    form: Form
    bound: Bound  # of the first
    positions: list[int]
    arrays: list[Array]

    def bounds(self) -> Iterator[tuple[int, Bound]]:
        call, (_, *absent), finish = self.bound
        for position, x in zip(self.positions, self.arrays, strict=True):
            yield position, Bound(call, (x, *absent), finish)


def unconverted_dtype(library: str, dtype: Any) -> np.dtype | None:
    """That library's dtype as NumPy's, or None if it has to be converted before a solve."""
    if library == "torch":
        import stedc.interop.torch.tensors as tensors

        dtype = tensors.NUMPY_DTYPES.get(dtype)
    return dtype if dtype is not None and dtype.isnative and dtype.char in "fdFD" else None


def form_readers() -> dict[type, Callable[[Any], tuple | None]]:
    """By the type of an array, what gives the fields of its `Form`, or None if it has none."""
    readers: dict[type, Any] = {np.ndarray: lambda x: ("numpy", -1, x.dtype, x.shape, ())}
    if cupy := sys.modules.get("cupy"):
        readers[cupy.ndarray] = lambda x: ("cupy", x.data.device_id, x.dtype, x.shape, x.strides)
    if torch := sys.modules.get("torch"):
        import stedc.interop.torch.modes as modes
        import stedc.interop.torch.tensors as tensors

        if not modes.is_eager() or modes.in_forward_mode():
            return {}
        has_gradients, strided, on_gpu = torch.is_grad_enabled(), torch.strided, tensors.on_gpu

        def of_tensor(x: Any) -> tuple | None:
            if not on_gpu(x) or (has_gradients and x.requires_grad):
                return None
            if x.layout is not strided or x.is_nested or x.is_conj() or x.is_neg():
                return None
            return "torch", x.get_device(), x.dtype, x.shape, x.stride()

        readers[torch.Tensor] = readers[torch.nn.Parameter] = of_tensor
    return readers
