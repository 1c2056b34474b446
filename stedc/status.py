"""The values of `info`, and the result that carries them."""

from typing import NamedTuple

import numpy as np

from stedc.records import Array

SOLVED = 0
NOT_FINITE = -1
OVERFLOW = -3
NO_CONVERGENCE = -4

_CAUSES = {
    NOT_FINITE: "contains NaN or infinity",
    OVERFLOW: "has an eigenvalue that overflows its dtype",
    NO_CONVERGENCE: "did not converge",
}


class Solution(NamedTuple):
    """Ascending eigenvalues `w`, eigenvectors in the columns of `v`, and a status per matrix.

    Where `info` is not 0, that matrix's `w` and `v` are NaN.
    """

    w: Array
    v: Array | None
    info: Array

    def check(self) -> "Solution":
        """Wait for the device, and raise `numpy.linalg.LinAlgError` if any matrix failed."""
        if not self.info.any():
            return self
        info = np.array(self.info.tolist())
        failed = np.argwhere(info)
        index = tuple(failed[0].tolist())
        name = f"matrix {index[0] if len(index) == 1 else index}" if index else "the matrix"
        others = f" ({len(failed)} of {info.size} matrices failed)" if len(failed) > 1 else ""
        raise np.linalg.LinAlgError(f"{name} {_CAUSES[int(info[index])]}{others}")
