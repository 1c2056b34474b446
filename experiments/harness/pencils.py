"""The B of the pencils that are timed."""

from stedc.arrays import namespace
from stedc.records import Array
from stedc.reference import matrix


def definite(batch: int, n: int, dtype: str = "float64", device: str = "cuda") -> Array:
    """I + G² / n for Gaussian matrices G, whose condition is about 3."""
    g = matrix("gaussian", n, batch=batch, dtype=dtype, seed=1, device=device)
    b = g @ g / n + namespace(g).eye(n, dtype=dtype)
    return (b + b.conj().swapaxes(1, 2)) / 2
