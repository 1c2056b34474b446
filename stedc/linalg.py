"""The spelling of `numpy.linalg` and `cupy.linalg`."""

from typing import NamedTuple

from stedc.drivers import syevd
from stedc.records import Array

__all__ = ["EighResult", "eigh", "eigvalsh"]


class EighResult(NamedTuple):
    eigenvalues: Array
    eigenvectors: Array


def eigh(a: Array, UPLO: str = "L", *, device: str | None = None) -> EighResult:
    """Ascending eigenvalues and orthonormal eigenvectors of Hermitian matrices (..., n, n).

    `UPLO` names the triangle that is read. `device` is "cpu" or "cuda"; by default, where `a`
    lives. Raises `numpy.linalg.LinAlgError` if a matrix is not square or cannot be solved.
    """
    w, v, _ = syevd(a, lower=_is_lower(UPLO), device=device).check()
    return EighResult(w, v)


def eigvalsh(a: Array, UPLO: str = "L", *, device: str | None = None) -> Array:
    """The eigenvalues of `eigh` alone."""
    return syevd(a, lower=_is_lower(UPLO), vectors=False, device=device).check().w


def _is_lower(uplo: str) -> bool:
    if uplo not in ("L", "l", "U", "u"):
        raise ValueError(f"UPLO argument must be 'L' or 'U', got {uplo!r}")
    return uplo in "Ll"
