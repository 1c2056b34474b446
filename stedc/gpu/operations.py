"""Descriptions of what the GPU is asked to do, apart from the addresses it is done at."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

_TYPES = {"f": "float", "d": "double", "F": "Complex<float>", "D": "Complex<double>"}


# Queues one operation on a stream. It reads the operation's addresses anew each time, from the
# words that it was bound to, so that a traced solve can be replayed on other arrays.
Enqueue = Callable[[int], None]


class Kernel(NamedTuple):
    """One specialisation of a kernel template, and how its blocks work together."""

    file: str
    name: str
    parameters: tuple[np.dtype | int, ...]
    cluster: int = 1  # blocks a cluster
    cooperative: bool = False  # all blocks are resident at once
    sharing: int = 1  # how many of them a multiprocessor must hold for that

    @property
    def expression(self) -> str:
        words = (_TYPES[p.char] if isinstance(p, np.dtype) else int(p) for p in self.parameters)
        return f"{self.name}<{', '.join(map(str, words))}>"


class Launch(NamedTuple):
    kernel: Kernel
    blocks: int
    threads: int
    shared: int  # bytes of dynamic shared memory
    bounds: tuple[int, ...]  # argument i is the words from bounds[i] up to bounds[i + 1]


class Gemm(NamedTuple):
    """See `queue.gemm`. Shapes and strides are those of a, b and out, as stored."""

    dtype: np.dtype
    form: str
    alpha: float
    beta: float
    shapes: tuple[tuple[int, int, int], ...]
    strides: tuple[tuple[int, int], ...]


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)
