"""First derivatives and matrix functions of small CUDA tensors, by `stedc.kernels.calculus`.

Each is one launch, in place of dozens of torch's operations that the host is slower to queue than
the GPU is to run. Autograd sees nothing of them, so they cannot be differentiated or traced.
"""

from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor

from stedc.calculus.matrix_function import MatrixFunction
from stedc.interop.torch import memory, modes, products, tensors
from stedc.kernels.calculus import eigenpairs, matrix_function
from stedc.kernels.calculus.algebra import LARGEST_ORDER
from stedc.kernels.launch import runtime
from stedc.kernels.launch.program import Program
from stedc.kernels.launch.tracing import TracedArray


def takes(v: Tensor, *others: Tensor | None) -> bool:
    """Whether the kernels can read these eigenvectors on the GPU, and what goes with them.

    They multiply in double precision, so they do not serve where that is to be avoided.
    """
    small = modes.have_entries(v, *others) and v.numel() > 0 and v.shape[-1] <= LARGEST_ORDER
    return small and not products.stays_single(v)


def knows(function: MatrixFunction) -> bool:
    return type(function.f) in matrix_function.KINDS


def eigenpairs_gradient(w: Tensor, v: Tensor, grad_w: Any, grad_v: Any) -> Tensor:
    return _replay(eigenpairs.gradient, (w, v, grad_w, grad_v))[0]


def compose(w: Tensor, v: Tensor, info: Tensor, function: MatrixFunction) -> tuple[Tensor, Any]:
    """f(A), and its status if the function checks."""
    return _replay(matrix_function.compose, (w, v, info), function)


def function_gradient(w: Tensor, v: Tensor, grad: Tensor, function: MatrixFunction) -> Tensor:
    return _replay(matrix_function.gradient, (w, v, grad), function)[0]


def _replay(launcher: Callable[..., Any], operands: Sequence[Any], *options: Hashable) -> Any:
    """`launcher(w, v, ..., *options)` on torch's current stream, with any axes as the batch."""
    v = operands[1]
    batch, ordinal = v.shape[:-2], v.get_device()
    operands = [x if x is None else _stacked(x, len(batch)) for x in operands]
    layouts = tuple([x if x is None else (x.shape, x.dtype, x.stride()) for x in operands])
    with runtime.on_device(ordinal):  # which also gives autograd's thread a context
        program, like = _program(launcher, batch, layouts, options, ordinal)
        results = tuple([x and v.new_empty(x[0], dtype=x[1]) for x in like])
        program.run(0, _addresses(results), _addresses(operands), tensors.current_stream(ordinal))
    return results


def _stacked(x: Tensor, axes: int) -> Tensor:
    """With one axis for the batch, and no pending conjugation or negation."""
    return (x if axes == 1 else x.reshape(-1, *x.shape[axes:])).resolve_conj().resolve_neg()


def _addresses(arrays: Sequence[Tensor | None]) -> list[int]:
    return [0 if x is None else x.data_ptr() for x in arrays]


@lru_cache(maxsize=256)
def _program(
    launcher: Callable[..., Any], batch: torch.Size, layouts: tuple, options: tuple, ordinal: int
) -> tuple[Program, list]:
    """Loaded on that GPU, which is current. With the shape and dtype of each result, or None."""
    inputs = [x and _traced(*x) for x in layouts]
    program = Program(lambda *arrays: launcher(*arrays, *options), inputs, aligned=True)
    try:
        program.load()
    except MemoryError as error:
        raise memory.out_of_memory(error) from None
    like = [x and ((*batch, *x.shape[1:]), tensors.TORCH_DTYPES[x.dtype]) for x in program.results]
    return program, like


def _traced(shape: torch.Size, dtype: torch.dtype, strides: tuple[int, ...]) -> TracedArray:
    steps = tuple(stride * dtype.itemsize for stride in strides)
    return TracedArray.new(tuple(shape), tensors.NUMPY_DTYPES[dtype], steps)
