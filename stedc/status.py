"""The results that carry a status for each matrix, and the errors that a failed one raises."""

from collections.abc import Iterable
from functools import singledispatch
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from stedc.constants import (
    MASSLESS,
    NO_CONVERGENCE,
    NOT_FINITE,
    NOT_HERMITIAN,
    OVERFLOW,
    SIGMA_TOO_HIGH,
)

Array: TypeAlias = Any  # of whichever library the caller uses

OUTSIDE_DOMAIN = -7  # of a matrix function. No stage sets it.

_CAUSES = {
    NOT_FINITE: "contains NaN or infinity",
    NOT_HERMITIAN: "is not Hermitian within the tolerance",
    NO_CONVERGENCE: "did not converge",
    SIGMA_TOO_HIGH: "has an A - sigma B that is not positive definite: "
    "sigma must lie below every eigenvalue, and A be positive definite wherever B is zero",
    MASSLESS: "has a B that is singular where A is not, as a massless freedom makes it, "
    "so what rcond drops would change the eigenvalues: pass B itself, with sigma",
}
_OF_EIGENPAIRS = "an eigenvalue", "has a B that is not positive definite"


class Solution(NamedTuple):
    """Ascending eigenvalues `w`, eigenvectors in the columns of `v`, and a status per matrix.

    Attributes:
        w: (..., k), real, where k is n unless a subset is wanted
        v: (..., n, k); None if no vectors were asked for
        info: (...), int32. Where it is not 0, that matrix's `w` and `v` are NaN.
    """

    w: Array
    v: Array | None
    info: Array

    def check(self) -> "Solution":
        """Wait for the device, and raise `numpy.linalg.LinAlgError` if any matrix failed."""
        info = self.info.compute() if hasattr(self.info, "dask") else self.info
        if info.any():
            raise _failure(info, *_OF_EIGENPAIRS)
        return self


class LinearSolution(NamedTuple):
    """The solutions `x` of linear systems, and a status per matrix.

    Attributes:
        x: (..., n, k), or (..., n) for one right-hand side
        info: (...), int32. Where it is not 0, that matrix's `x` is NaN.
    """

    x: Array
    info: Array

    def check(self) -> "LinearSolution":
        """Wait for the device, and raise `numpy.linalg.LinAlgError` if any matrix failed."""
        if self.info.any():
            raise _failure(self.info, "a solution", "is not positive definite")
        return self


Result = TypeVar("Result", Solution, LinearSolution)


@singledispatch
def error_class(info: Array) -> type[np.linalg.LinAlgError]:
    """What a failure raises. A library that has such a class of its own registers a subclass."""
    return np.linalg.LinAlgError


def check_factor(info: Array) -> None:
    if info.any():
        raise _failure(info, "an eigenvalue", "is not positive definite")


def check_chunk(info: Array, corner: tuple[int, ...]) -> None:
    """`Solution.check` for the part of a batch whose first matrix has the index `corner`."""
    if info.any():
        raise _failure(info, *_OF_EIGENPAIRS, corner)


def check_function(info: Array, name: str, corner: tuple[int, ...] = ()) -> None:
    """The same for the matrix function `name`."""
    if info.any():
        outside = f"has an eigenvalue outside the domain of {name}, or at which that overflows"
        raise _failure(info, *_OF_EIGENPAIRS, corner, _CAUSES | {OUTSIDE_DOMAIN: outside})


def matrix_name(index: Iterable[int]) -> str:
    index = tuple(map(int, index))
    return f"matrix {index[0] if len(index) == 1 else index}" if index else "the matrix"


def _failure(
    info: Array,
    result: str,
    indefinite: str,
    corner: tuple[int, ...] = (),
    causes: dict[int, str] = _CAUSES,
) -> np.linalg.LinAlgError:
    """The error that names the first failed matrix, and the cause."""
    error, info = error_class(info), np.array(info.tolist())
    failed = np.argwhere(info)
    index = tuple(failed[0].tolist())
    code = int(info[index])
    if code > 0:
        cause = f"{indefinite}: the leading minor of order {code} fails"
    elif code == OVERFLOW:
        cause = f"has {result} that overflows its dtype"
    else:
        cause = causes[code]
    name, among = matrix_name(failed[0] + (corner or 0)), " in its chunk" if corner else ""
    others = f" ({len(failed)} of {info.size} matrices{among} failed)" if len(failed) > 1 else ""
    return error(f"{name} {cause}{others}")
