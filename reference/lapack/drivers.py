"""The eigenvalues that SciPy's three methods give for one dense Hermitian matrix.

They share the reduction, and differ on the tridiagonal matrix. Without vectors, SciPy's `evd` and
`evr` both run QL, so these two are asked for vectors.
"""

from collections.abc import Callable

import scipy.linalg

from stedc.records import Array

DRIVERS: dict[str, Callable[[Array], Array]] = {
    "evd": lambda a: scipy.linalg.eigh(a, driver="evd")[0],  # divide and conquer
    "evr": lambda a: scipy.linalg.eigh(a, driver="evr")[0],  # MRRR
    "QL": lambda a: scipy.linalg.eigvalsh(a, driver="evd"),  # sterf
}
