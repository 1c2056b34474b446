"""A divide-and-conquer symmetric eigensolver for the GPU."""

from stedc import linalg, tree
from stedc.drivers import syevd
from stedc.scipy_style import eig_banded, eigh_tridiagonal, eigvals_banded

__all__ = ["eig_banded", "eigh_tridiagonal", "eigvals_banded", "linalg", "syevd", "tree"]
