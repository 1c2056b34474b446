"""The B of the pencils that are timed."""

import cupy

from stedc.records import Array
from stedc.reference import matrix


def definite(batch: int, n: int, dtype: str = "float64") -> Array:
    """I + G² / n for Gaussian matrices G, whose condition is about 3."""
    g = matrix("gaussian", n, batch=batch, dtype=dtype, seed=1, device="cuda")
    b = g @ g / n + cupy.eye(n, dtype=dtype)
    return (b + b.conj().swapaxes(1, 2)) / 2
