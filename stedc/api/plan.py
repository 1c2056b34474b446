"""A dense solve on the GPU whose memory is sized and allocated once."""

from collections.abc import Callable, Sequence
from math import prod
from operator import index
from typing import Any, Self

import numpy as np

from stedc import pipeline
from stedc.api.factor import Factor
from stedc.api.operands import checked_type, common_batch
from stedc.api.selection import checked_subset
from stedc.arrays import check_square
from stedc.backends import stock_stages
from stedc.records import Array
from stedc.status import Solution

Expected = tuple[tuple[int, ...], np.dtype]  # an input's shape and dtype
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
        b: Array | Factor | None = None,
        type: int = 1,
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
        specs = [batching.contiguous_spec((batch, n, n), self._dtype)]
        options: tuple = (
            bool(lower),
            bool(vectors),
            checked_type(type),
            stock_stages("cuda"),
            subset,
        )
        solve: Callable[..., Solution] = pipeline.solve_pencil
        self._b_kind, self._of_b = _kind(b), self._expected(b)
        if b is None:
            solve, options = pipeline.solve_dense, options[:2] + options[3:]
        else:
            solve, own = b.solver(type) if isinstance(b, Factor) else solve, len(b.shape) - 2
            if isinstance(b, Factor) and b.rcond is not None:
                options = *options[:2], b.rcond, *options[3:]
            for shape, dtype in self._of_b:
                shared = prod(shape[:own]) < batch
                specs.append(batching.contiguous_spec((batch, *shape[own:]), dtype, shared))
        self._schedule = batching.schedule(solve, tuple(specs), options, device)
        self._runtime, self._ordinal = runtime, device.ordinal
        self._solution: Solution | None = None

    @property
    def workspace_bytes(self) -> int:
        """The device memory that `allocate` takes besides the results."""
        return self._schedule.workspace_bytes

    def allocate(self, a: Array, b: Array | Factor | None = None) -> Self:
        """Allocate from the library of `a`, CuPy or torch, and return the plan.

        This solves once and waits, so that no later call has a kernel to compile or load.
        """
        if self._solution is not None:
            raise RuntimeError("the plan is already allocated, and a graph may use its memory")
        self._solution = self._allocate_and_warm(a, self._checked_addresses(a, b))
        return self

    def __call__(self, a: Array, b: Array | Factor | None = None) -> Solution:
        """Queue the solve on the current stream of the library of `a`. No input is changed."""
        if self._solution is None:
            raise RuntimeError("call allocate(a) on the plan before calling it")
        addresses = self._checked_addresses(a, b)
        if self._results[1] in addresses:
            raise ValueError("the input is the plan's own v, which the call overwrites: copy it")
        with self._runtime.on_device(self._ordinal):
            self._schedule.run(self._workspace, self._results, addresses, self._stream())
        return self._solution

    def _expected(self, b: Array | Factor | None) -> list[Expected]:
        """Of the arrays that stand for B."""
        if b is None:
            return []
        if not hasattr(b, "shape"):
            raise TypeError(f"b must be an array or a factor, got {type(b)}")
        shape = tuple(b.shape)
        check_square(shape)
        if common_batch(self._shape, shape) != self._shape[:-2] or (
            1 < prod(shape[:-2]) < prod(self._shape[:-2])
        ):
            raise ValueError(f"a plan takes one B, or one for each A of {self._shape}, got {shape}")
        rest = _arrays(b)[1:]
        return [(shape, self._dtype), *((tuple(x.shape), np.dtype(np.int32)) for x in rest)]

    def _stream(self) -> int:
        return self._runtime.current_stream()

    def _allocate_and_warm(self, a: Array, addresses: list[int]) -> Solution:
        runtime = self._runtime
        with runtime.on_device(self._ordinal):
            self._memory = workspace, results = self._schedule.allocate()
            self._workspace, *self._results = (
                0 if x is None else runtime.address(x) for x in (workspace, *results)
            )
            self._schedule.run(self._workspace, self._results, addresses)
            runtime.synchronize()
        batch = self._shape[:-2]
        return Solution(*(x if x is None else x.reshape(batch + x.shape[1:]) for x in results))

    def _describe(self, a: Array) -> Described:
        if (ordinal := self._runtime.ordinal(a)) < 0:
            wanted = "a CuPy array or a torch tensor" if self._solution is None else "a CuPy array"
            raise TypeError(f"the plan takes {wanted}, got {type(a)}")
        return ordinal, a.dtype, a.flags.c_contiguous, self._runtime.address(a)

    def _checked_addresses(self, a: Array, b: Array | Factor | None) -> list[int]:
        addresses = [self._checked_address(a, self._shape, self._dtype)]
        if b is None and not self._of_b:
            return addresses
        if _kind(b) != self._b_kind:
            raise TypeError(f"the plan is for {self._b_kind}, got {_kind(b)}")
        given = zip(_arrays(b), self._of_b, strict=True)
        return addresses + [self._checked_address(x, *expected) for x, expected in given]

    def _checked_address(self, a: Array, shape: tuple[int, ...], wanted: np.dtype) -> int:
        ordinal, dtype, contiguous, address = self._describe(a)
        if ordinal != self._ordinal:
            raise ValueError(f"the plan is for GPU {self._ordinal}, but the input is on {a.device}")
        if dtype is None or dtype != wanted:
            raise TypeError(f"the plan is for dtype {wanted}, got {a.dtype}")
        if a.shape != shape:
            raise ValueError(f"the plan is for shape {shape}, got {tuple(a.shape)}")
        if not contiguous:
            raise ValueError("the plan takes C-contiguous input, with no lazy conjugate or sign")
        return address


def _arrays(b: Array | Factor) -> list[Array]:
    return b.inputs() if isinstance(b, Factor) else [b]


def _kind(b: Array | Factor | None) -> str:
    if isinstance(b, Factor):
        return f"a factor {'without' if b.rcond is None else 'with'} rcond"
    return "no b" if b is None else "an array b"


def _checked_dtype(dtype: Any) -> np.dtype:
    from_torch = type(dtype).__module__ == "torch"
    name = str(dtype).removeprefix("torch.") if from_torch else np.dtype(dtype).name
    if name not in ("float32", "float64", "complex64", "complex128"):
        raise TypeError(f"a plan takes float32, float64, complex64 or complex128, got {name}")
    return np.dtype(name)
