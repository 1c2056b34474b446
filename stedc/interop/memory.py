"""What a padded batch asks of the library that holds its arrays."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from stedc.arrays import move, on_device_of
from stedc.gpu import runtime
from stedc.records import Array


class CupyMemory:
    """The other two differ from it only where they must."""

    def __init__(self, arrays: Sequence[Array]) -> None:
        self.like, self.addresses = arrays[0], list(map(runtime().address, arrays))

    def queueing(self) -> AbstractContextManager:
        """A context in which a launch goes to the arrays' GPU and their library's stream."""
        return on_device_of(self.like)

    def empty(self, shape: Any, dtype: np.dtype) -> tuple[Array, int]:
        """An array on that GPU, and its address."""
        x = runtime().empty(shape, dtype)
        return x, runtime().address(x)

    def returned(self, x: Array) -> Array:
        return x


class HostMemory(CupyMemory):
    """All arrays travel to the GPU in one copy, and each result comes back in one."""

    def __init__(self, arrays: Sequence[Array]) -> None:
        self.like = move(np.concatenate(arrays, axis=None), "cuda")
        sizes = np.array([x.nbytes for x in arrays])
        self.addresses = (runtime().address(self.like) + sizes.cumsum() - sizes).tolist()

    def returned(self, x: Array) -> Array:
        return move(x, "cpu")


class TorchMemory(CupyMemory):
    def __init__(self, arrays: Sequence[Array]) -> None:
        import stedc.interop.torch.tensors as tensors

        self.like, self.addresses = arrays[0], [x.data_ptr() for x in arrays]
        self._tensors = tensors

    def queueing(self) -> AbstractContextManager:
        ordinal = self.like.get_device()
        return runtime().on_stream(ordinal, self._tensors.current_stream(ordinal))

    def empty(self, shape: Any, dtype: np.dtype) -> tuple[Array, int]:
        x = self.like.new_empty(shape, dtype=self._tensors.TORCH_DTYPES[dtype])
        return x, x.data_ptr()


MEMORIES = {"cupy": CupyMemory, "numpy": HostMemory, "torch": TorchMemory}
