"""A divide-and-conquer symmetric eigensolver for the GPU."""

from stedc import linalg, tree
from stedc.drivers import syevd
from stedc.scipy_style import eigh_tridiagonal

__all__ = ["eigh_tridiagonal", "linalg", "syevd", "tree"]
