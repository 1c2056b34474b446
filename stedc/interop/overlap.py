"""A large batch of host arrays, solved on the GPU in parts while other parts are on their way."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any

import numpy as np

from stedc.gpu import runtime
from stedc.operation import Arrays
from stedc.records import Array

PART_BYTES = 32 << 20  # the least that is worth the host's time for another part
PART_MATRICES = 128  # the fewest that keep a card busy
MOST_PARTS = 4


def parts_of(x: Array) -> list[slice]:
    """Of a batch with one axis."""
    size = x.nbytes if x.strides[0] else 0
    count = max(1, min(size // PART_BYTES, len(x) // PART_MATRICES, MOST_PARTS))
    return [slice(*ends) for ends in pairwise(len(x) * i // count for i in range(count + 1))]


def solve_in_parts(
    send: Callable[[slice], Arrays], solve: Callable[[Arrays], Any], parts: list[slice], like: Any
) -> Any:
    """The results on the host. `like` holds their specs, and `send` copies one part's operands.

    The caller's thread sends the parts, and another one fetches their results, so the bus is busy
    in both directions. The solves take a second stream, for which no copy to the GPU then waits.
    """
    gpu, batch = runtime(), parts[-1].stop
    gpu.require_device()
    results = like._make(x and np.empty((batch, *x.shape), x.dtype) for x in like)
    fork, ordinal = gpu.fork(gpu.current_stream()), gpu.device().ordinal

    def fetch(part: slice, found: Any, _operands_in_use: Arrays) -> None:
        with gpu.on_stream(ordinal, fork.stream):
            for x, out in zip(found, results, strict=True):
                if x is not None:
                    gpu.to_host(x, out[part])

    fetched = []
    with ThreadPoolExecutor(1) as fetching:
        try:
            for part in parts:
                operands = send(part)
                fork.start()
                with gpu.on_stream(ordinal, fork.stream):
                    fetched.append(fetching.submit(fetch, part, solve(operands), operands))
        finally:
            fork.join()
    for future in fetched:
        future.result()
    return results
