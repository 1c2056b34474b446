"""Arrays that have a layout but no memory yet: what the stages work on while they are traced."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided


@dataclass(eq=False)
class Allocation:
    """One allocation."""

    size: int


class TracedArray:
    """A view of an allocation. It slices and reshapes like an array, but has no entries to read."""

    def __init__(self, allocation: Allocation, layout: np.ndarray, origin: int) -> None:
        # NumPy does the stride arithmetic, on an array that points at nothing and is never read.
        self.allocation, self.layout, self._origin = allocation, layout, origin
        self.shape, self.strides, self.flags = layout.shape, layout.strides, layout.flags
        self.dtype, self.itemsize, self.nbytes = layout.dtype, layout.itemsize, layout.nbytes

    @classmethod
    def new(cls, shape: Any, dtype: Any, strides: tuple[int, ...] | None = None) -> "TracedArray":
        """The whole of a new allocation; contiguous unless `strides` are given."""
        anchor, shape = np.empty(1, dtype), np.atleast_1d(shape).tolist()
        contiguous = np.cumprod([anchor.itemsize, *shape[:0:-1]])[::-1].tolist()
        layout = as_strided(anchor, shape, contiguous if strides is None else strides)
        return cls(Allocation(layout.nbytes), layout, anchor.ctypes.data)

    @property
    def offset(self) -> int:
        return self.layout.ctypes.data - self._origin

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: Any) -> "TracedArray":
        """For slices, and for integers that leave at least one axis."""
        return self._view(self.layout[(*np.index_exp[index], ...)])

    def reshape(self, *shape: int) -> "TracedArray":
        return self._view(self.layout.reshape(shape, copy=False))

    def swapaxes(self, first: int, second: int) -> "TracedArray":
        return self._view(self.layout.swapaxes(first, second))

    def _view(self, layout: np.ndarray) -> "TracedArray":
        return TracedArray(self.allocation, layout, self._origin)
