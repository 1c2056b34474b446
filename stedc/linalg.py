"""The spelling of `numpy.linalg`, `cupy.linalg` and `torch.linalg`."""

from typing import NamedTuple

from stedc.api.drivers import solve_checked
from stedc.interop.edge import any_array
from stedc.interop.kinds import is_tensor
from stedc.records import Array

__all__ = ["EighResult", "eigh", "eigvalsh"]


class EighResult(NamedTuple):
    eigenvalues: Array
    eigenvectors: Array


def eigh(a: Array, UPLO: str = "L", *, device: str | None = None) -> EighResult:
    """Ascending eigenvalues and orthonormal eigenvectors of Hermitian matrices (..., n, n).

    `UPLO` names the triangle that is read. `device` is "cpu" or "cuda"; by default, where `a`
    lives. Raises `numpy.linalg.LinAlgError` if a matrix is not square or cannot be solved.
    With a torch tensor it is differentiable, and works under `torch.compile` and `torch.vmap`.
    With a Dask array it is lazy, and a matrix that cannot be solved raises when it is computed.
    """
    w, v = _solve(a, _is_lower(UPLO), True, device)
    return EighResult(w, v)


def eigvalsh(a: Array, UPLO: str = "L", *, device: str | None = None) -> Array:
    """The eigenvalues of `eigh` alone."""
    return _solve(a, _is_lower(UPLO), False, device)[0]


_solve_checked = any_array(solve_checked, "a", lazy=True)


def _solve(a: Array, lower: bool, vectors: bool, device: str | None) -> tuple[Array, Array]:
    if not is_tensor(a):
        return _solve_checked(a, lower, vectors, device)
    import stedc.interop.torch.autograd as autograd

    return autograd.eigh(a, lower, vectors, device)


def _is_lower(uplo: str) -> bool:
    if uplo not in ("L", "l", "U", "u"):
        raise ValueError(f"UPLO argument must be 'L' or 'U', got {uplo!r}")
    return uplo in "Ll"
