"""A divide-and-conquer symmetric eigensolver for the GPU."""

from stedc import linalg, records, tree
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
from stedc.stages import Stages
from stedc.stock import stock_stages
from stedc.swapping import on_host, watch

__all__ = [
    "Plan",
    "Stages",
    "eig_banded",
    "eigh",
    "eigh_tridiagonal",
    "eigvals_banded",
    "eigvalsh",
    "eigvalsh_tridiagonal",
    "linalg",
    "on_host",
    "posv",
    "records",
    "stock_stages",
    "syevd",
    "sygvd",
    "tree",
    "watch",
]
