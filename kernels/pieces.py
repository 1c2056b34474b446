"""Runs a solve as recorded programs, in as many pieces of the batch as keep its workspace small."""

from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from stedc.kernels import runtime
from stedc.kernels.limits import Device
from stedc.kernels.operations import ceil_div
from stedc.kernels.program import Program
from stedc.kernels.virtual import Virtual
from stedc.records import Array

# The workspace is at most this many times the matrices, plus this many bytes.
WORKSPACE_FACTOR, WORKSPACE_ALLOWANCE = 3, 64_000_000

Layout = tuple[tuple[int, ...], np.dtype, tuple[int, ...]]  # shape, dtype, strides


class Schedule(NamedTuple):
    pieces: list[tuple[int, Program]]  # each with its first matrix
    workspace_bytes: int


def solve_recorded(solve: Callable[..., Any], inputs: Sequence[Array], *options: Hashable) -> Any:
    """`solve(*inputs, *options)`. All memory is allocated before any work is queued."""
    layouts = tuple([(x.shape, x.dtype, x.strides) for x in inputs])
    pieces, workspace_bytes = schedule(solve, layouts, options, runtime.device())
    batch, like = len(inputs[0]), pieces[0][1].results
    try:
        results = [x and runtime.empty((batch, *x.shape[1:]), x.dtype) for x in like]
        workspace = runtime.empty(workspace_bytes, np.uint8) if workspace_bytes else None
    except MemoryError:
        results = []
        needed = workspace_bytes + sum(x.nbytes // len(x) * batch for x in like if x)
        raise MemoryError(
            f"the results and the workspace need {needed:,} bytes of device memory, "
            f"and {runtime.free_bytes():,} are free"
        ) from None
    for first, program in pieces:
        program.run(
            _address(workspace, 0),
            [_address(x, first) for x in results],
            [_address(x, first) for x in inputs],
        )
    return like._make(results)


@lru_cache(maxsize=256)
def schedule(
    solve: Callable[..., Any], layouts: tuple[Layout, ...], options: tuple, device: Device
) -> Schedule:
    def record(length: int) -> Program:
        inputs = [Virtual.new((length, *shape[1:]), t, strides) for shape, t, strides in layouts]
        return Program(lambda *arrays: solve(*arrays, *options), inputs, aligned=length == batch)

    (batch, n, *_), dtype, _ = layouts[0]
    allowed = WORKSPACE_FACTOR * batch * n * n * dtype.itemsize + WORKSPACE_ALLOWANCE
    count = 1
    while True:
        length = ceil_div(batch, count)
        starts = range(0, batch, length)
        programs = {size: record(size) for size in {length, batch - starts[-1]}}
        needed = max(program.workspace_bytes for program in programs.values())
        if needed <= allowed or length == 1:
            return Schedule([(i, programs[min(length, batch - i)]) for i in starts], needed)
        count += 1


def _address(x: Array | None, first: int) -> int:
    return 0 if x is None else runtime.address(x) + first * x.strides[0]
