"""A divide-and-conquer symmetric eigensolver for the GPU."""

from stedc import linalg, records, tree
from stedc.api.drivers import posv, syevd, sygvd
from stedc.api.plan import Plan
from stedc.api.scipy_style import (
    eig_banded,
    eigh,
    eigh_tridiagonal,
    eigvals_banded,
    eigvalsh,
    eigvalsh_tridiagonal,
)
from stedc.backends import stock_stages
from stedc.research.swapping import on_host, watch
from stedc.stages import Stages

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
