"""What readers return: entries as the file has them, in a floating-point type."""

from typing import NamedTuple

import numpy as np


class StoredArray(NamedTuple):
    a: np.ndarray  # (..., n, n), and writable
    labels: tuple[str, ...] = ()
    advice: str = ""  # to add if it is not Hermitian


class StoredDiagonals(NamedTuple):
    """A finite, real and symmetric tridiagonal matrix."""

    d: np.ndarray  # (n,)
    e: np.ndarray  # (n - 1,)


Stored = StoredArray | StoredDiagonals
