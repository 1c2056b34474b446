"""A divide-and-conquer symmetric eigensolver for the GPU."""

from stedc import linalg, tree
from stedc.drivers import posv, syevd, sygvd
from stedc.plan import Plan
from stedc.scipy_style import (
    eig_banded,
    eigh,
    eigh_tridiagonal,
    eigvals_banded,
    eigvalsh,
    eigvalsh_tridiagonal,
)

__all__ = [
    "Plan",
    "eig_banded",
    "eigh",
    "eigh_tridiagonal",
    "eigvals_banded",
    "eigvalsh",
    "eigvalsh_tridiagonal",
    "linalg",
    "posv",
    "syevd",
    "sygvd",
    "tree",
]
