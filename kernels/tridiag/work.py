"""A batch under reduction: the struct Reduction of householder.cuh."""

from typing import NamedTuple

from stedc.records import Array


class Work(NamedTuple):
    a: Array  # (batch, n, n): row k becomes reflector k, conjugated
    d: Array  # (batch, n)
    e: Array  # (batch, n - 1)
    tau: Array  # (batch, n)
    n: int
