"""The `out=` of torch's own functions."""

import warnings
from collections.abc import Sequence

from torch import Tensor

from stedc.interop.torch import modes, tensors


def check(a: Tensor, out: Sequence[Tensor], count: int) -> None:
    if not isinstance(out, tuple | list) or [isinstance(x, Tensor) for x in out] != [True] * count:
        raise TypeError(f"out must be {'a tuple of two tensors' if count == 2 else 'a tensor'}")
    if modes.is_eager(a) and modes.wants_derivatives(a, *out):
        raise modes.without_gradients("a call with out=")
    solved = tensors.widen(a.new_empty(0))
    for x, dtype in zip(out, (solved.real.dtype, solved.dtype), strict=False):
        if x.dtype != dtype or x.device != a.device:
            raise RuntimeError(
                f"expected an out tensor of {dtype} on {a.device}, got {x.dtype} on {x.device}"
            )


def store_all(results: Sequence[Tensor], out: Sequence[Tensor]) -> list[Tensor]:
    return [store(results[i], x) for i, x in enumerate(out)]


def store(result: Tensor, out: Tensor) -> Tensor:
    """As torch fills `out=`: another shape is replaced, with a warning unless it was empty."""
    if out.shape != result.shape:
        if out.numel():
            shapes = f"from {list(out.shape)} to {list(result.shape)}"
            warnings.warn(f"An output with one or more elements was resized {shapes}", stacklevel=2)
        out.resize_(result.shape).as_strided_(result.shape, result.stride())
    return out.copy_(result)
