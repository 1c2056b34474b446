"""torch tensors as NumPy or CuPy views, and back."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext

import numpy as np
import torch

from stedc.records import Array

_SHARED = (
    "bool uint8 uint16 uint32 uint64 int8 int16 int32 int64 float32 float64 complex64 complex128"
)
NUMPY_DTYPES = {getattr(torch, name): np.dtype(name) for name in _SHARED.split()}
TORCH_DTYPES = {ours: theirs for theirs, ours in NUMPY_DTYPES.items()}
_WIDER = {
    torch.float16: torch.float32,
    torch.bfloat16: torch.float32,
    torch.complex32: torch.complex64,
}


def ordered(like: torch.Tensor) -> AbstractContextManager:
    """A context in which CuPy works on the device of `like`, as a torch operation would."""
    if not like.is_cuda:
        return nullcontext()
    from stedc.interop.torch import cuda_tensors

    return cuda_tensors.as_torch(like.get_device(), current_stream(like.get_device()))


def on_gpu(x: torch.Tensor) -> bool:
    """Whether kernels can be given its address. Tests say so of the CPU, for the stand-in."""
    return x.is_cuda


def current_stream(ordinal: int) -> int:
    # What torch's own compiled kernels call: `torch.cuda.current_stream` takes microseconds.
    return torch._C._cuda_getCurrentRawStream(ordinal)


def widen(x: torch.Tensor) -> torch.Tensor:
    """x, in single precision if it was in half."""
    return x.to(_WIDER[x.dtype]) if x.dtype in _WIDER else x


def mark_changed(tensors: Sequence[torch.Tensor]) -> None:
    """Tell autograd, which then refuses a backward pass that needs their earlier values."""
    torch.autograd.graph.increment_version(tensors)


def view(x: torch.Tensor) -> Array:
    """A copy, on the device of x, only for half precision or a pending conjugation or negation."""
    if x.layout != torch.strided or not (x.is_cuda or x.is_cpu):
        raise TypeError(f"expected a dense CPU or CUDA tensor, got {x.layout} on {x.device}")
    x = widen(x).resolve_conj().resolve_neg()
    if x.dtype not in NUMPY_DTYPES:
        raise TypeError(f"cannot solve a matrix of dtype {x.dtype}")
    if x.is_cpu:
        return x.detach().numpy()
    from stedc.interop.torch import cuda_tensors

    return cuda_tensors.view(x, NUMPY_DTYPES[x.dtype])


def restore(x: Array) -> torch.Tensor:
    """A result of a call made under `ordered`, as a tensor on the same memory."""
    if min(x.strides, default=0) < 0:  # which torch cannot express
        x = x.copy()
    if isinstance(x, np.ndarray):
        return torch.from_numpy(x if x.flags.writeable else x.copy())
    from stedc.interop.torch import cuda_tensors

    return cuda_tensors.restore(x, TORCH_DTYPES[x.dtype])
