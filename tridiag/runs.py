"""Products whose long sums are taken in runs.

Adding k equal terms one by one makes the same rounding error again and again: about k eps / 10 in
all, where terms that differ give √k eps. Constant blocks, and the nearly parallel reflectors that
they leave, have such sums. So a long sum is cut into runs, and the runs' sums are added.
"""

from collections.abc import Sequence
from math import isqrt

from stedc.records import Array


def gram_run(n: int) -> int:
    """Terms to a run in a Gram matrix of reflectors, whose errors a block's T adds up again."""
    return 32 * max(1, isqrt(n) // 32)


def product_runs(terms: int, n: int) -> list[slice]:
    """The runs of a sum of that many terms, in any other product of a solve of order n.

    The contract's unit grows with n, so runs of 10 √n suffice, and GEMMs keep their speed.
    """
    count = -(-terms // (64 * max(2, round(10 * n**0.5 / 64))))
    length = 32 * -(-terms // (32 * count))
    return [slice(start, min(start + length, terms)) for start in range(0, terms, length)]


def gram_runs(n: int) -> list[slice]:
    return [slice(start, start + gram_run(n)) for start in range(0, n, gram_run(n))]


def multiply_in_runs(a: Array, b: Array, runs: Sequence[slice]) -> Array:
    return sum(a[..., run] @ b[..., run, :] for run in runs)
