"""A dense solve on the GPU whose memory is sized and allocated once."""

from collections.abc import Sequence
from math import prod
from operator import index
from typing import Any, Self

import numpy as np

from stedc import pipeline
from stedc.api.selection import checked_subset
from stedc.arrays import check_square
from stedc.backends import stock_stages
from stedc.records import Array
from stedc.status import Solution

Described = tuple[int, np.dtype | None, bool, int]  # its GPU, dtype, C-contiguity and address


class CupyPlan:
    """`stedc.Plan`, as far as CuPy arrays need it."""

    def __init__(
        self,
        shape: Sequence[int],
        dtype: Any,
        *,
        lower: bool = True,
        vectors: bool = True,
        subset_by_index: Sequence[int] | None = None,
    ) -> None:
        from stedc.kernels.launch import batching, runtime

        self._shape, self._dtype = tuple(map(index, shape)), _checked_dtype(dtype)
        check_square(self._shape)
        if min(self._shape) < 1:
            raise ValueError(f"a plan needs at least one entry, got shape {self._shape}")
        batch, n = prod(self._shape[:-2]), self._shape[-1]
        subset = checked_subset(subset_by_index, n)
        runtime.require_device()
        device = runtime.device()
        layout = batching.contiguous_spec(batch, n, self._dtype)
        options = bool(lower), bool(vectors), stock_stages("cuda"), subset
        self._schedule = batching.schedule(pipeline.solve_dense, (layout,), options, device)
        self._runtime, self._ordinal = runtime, device.ordinal
        self._solution: Solution | None = None

    @property
    def workspace_bytes(self) -> int:
        """The device memory that `allocate` takes besides the results."""
        return self._schedule.workspace_bytes

    def allocate(self, a: Array) -> Self:
        """Allocate from the library of `a`, CuPy or torch, and return the plan.

        This solves `a` once and waits, so that no later call has a kernel to compile or load.
        """
        if self._solution is not None:
            raise RuntimeError("the plan is already allocated, and a graph may use its memory")
        self._checked_address(a)
        self._solution = self._allocate_and_warm(a)
        return self

    def __call__(self, a: Array) -> Solution:
        """Queue the solve on the current stream of the library of `a`, which is not changed."""
        if self._solution is None:
            raise RuntimeError("call allocate(a) on the plan before calling it")
        address = self._checked_address(a)
        if address == self._results[1]:
            raise ValueError("the input is the plan's own v, which the call overwrites: copy it")
        with self._runtime.on_device(self._ordinal):
            self._schedule.run(self._workspace, self._results, [address], self._stream())
        return self._solution

    def _stream(self) -> int:
        return self._runtime.current_stream()

    def _allocate_and_warm(self, a: Array) -> Solution:
        runtime = self._runtime
        with runtime.on_device(self._ordinal):
            self._memory = workspace, results = self._schedule.allocate()
            self._workspace, *self._results = (
                0 if x is None else runtime.address(x) for x in (workspace, *results)
            )
            self._schedule.run(self._workspace, self._results, [runtime.address(a)])
            runtime.synchronize()
        batch = self._shape[:-2]
        return Solution(*(x if x is None else x.reshape(batch + x.shape[1:]) for x in results))

    def _describe(self, a: Array) -> Described:
        if (ordinal := self._runtime.ordinal(a)) < 0:
            wanted = "a CuPy array or a torch tensor" if self._solution is None else "a CuPy array"
            raise TypeError(f"the plan takes {wanted}, got {type(a)}")
        return ordinal, a.dtype, a.flags.c_contiguous, self._runtime.address(a)

    def _checked_address(self, a: Array) -> int:
        ordinal, dtype, contiguous, address = self._describe(a)
        if ordinal != self._ordinal:
            raise ValueError(f"the plan is for GPU {self._ordinal}, but the input is on {a.device}")
        if dtype is None or dtype != self._dtype:
            raise TypeError(f"the plan is for dtype {self._dtype}, got {a.dtype}")
        if a.shape != self._shape:
            raise ValueError(f"the plan is for shape {self._shape}, got {tuple(a.shape)}")
        if not contiguous:
            raise ValueError("the plan takes C-contiguous input, with no lazy conjugate or sign")
        return address


def _checked_dtype(dtype: Any) -> np.dtype:
    from_torch = type(dtype).__module__ == "torch"
    name = str(dtype).removeprefix("torch.") if from_torch else np.dtype(dtype).name
    if name not in ("float32", "float64", "complex64", "complex128"):
        raise TypeError(f"a plan takes float32, float64, complex64 or complex128, got {name}")
    return np.dtype(name)
