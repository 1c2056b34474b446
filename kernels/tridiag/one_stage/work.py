"""A batch under reduction: the struct Reduction of householder.cuh."""

from typing import NamedTuple

from stedc.arrays import real_dtype
from stedc.kernels.launch import queue
from stedc.records import Array


class Work(NamedTuple):
    a: Array  # (batch, n, n): row k becomes reflector k, conjugated
    d: Array  # (batch, n)
    e: Array  # (batch, n - 1)
    tau: Array  # (batch, n)
    n: int


def new_work(a: Array) -> Work:
    batch, n, _ = a.shape
    d, e = (queue.empty((batch, length), real_dtype(a.dtype)) for length in (n, n - 1))
    return Work(a, d, e, queue.empty((batch, n), a.dtype), n)
