"""A batch under reduction: the struct of that name in householder.cuh."""

from typing import NamedTuple

from stedc.arrays import real_dtype
from stedc.kernels.launch import queue
from stedc.records import Array


class ReductionWork(NamedTuple):
    a: Array  # (batch, n, n): row k becomes reflector k, conjugated
    d: Array  # (batch, n)
    e: Array  # (batch, n - 1)
    tau: Array  # (batch, n)
    n: int


def new_reduction_work(a: Array) -> ReductionWork:
    batch, n, _ = a.shape
    d, e = (queue.empty((batch, length), real_dtype(a.dtype)) for length in (n, n - 1))
    return ReductionWork(a, d, e, queue.empty((batch, n), a.dtype), n)
