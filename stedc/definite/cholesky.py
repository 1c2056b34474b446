"""The Cholesky factor of a positive definite matrix, and solves with it."""

import numpy as np

from stedc.constants import SOLVED
from stedc.records import Array, Cholesky

BLOCK = 64  # rows of U that share one matrix product with the rows above them


@np.errstate(all="ignore")
def cholesky(b: Array) -> Cholesky:
    """B = Uᴴ U for b (batch, n, n), which is overwritten (LAPACK: potrf).

    A matrix runs on after a pivot that is not positive, and ends as the identity.
    """
    n = b.shape[1]
    pivots = np.empty(b.shape[:2], b.real.dtype)
    for top in range(0, n, BLOCK):
        rows = slice(top, top + BLOCK)
        b[:, rows, top:] -= b[:, :top, rows].mT.conj() @ b[:, :top, top:]
        for j in range(top, min(top + BLOCK, n)):
            row = b[:, j : j + 1, j:]
            row -= b[:, top:j, j : j + 1].mT.conj() @ b[:, top:j, j:]
            pivots[:, j] = row[:, 0, 0].real
            root = np.sqrt(pivots[:, j])
            row /= root[:, None, None]
            row[:, 0, 0], b[:, j, :j] = root, 0
    failed = ~(pivots > 0)
    info = np.where(failed.any(axis=1), failed.argmax(axis=1) + 1, SOLVED).astype(np.int32)
    b[info != SOLVED] = np.eye(n)
    return Cholesky(b, info)


def solve_upper(u: Array, x: Array) -> Array:
    """U⁻¹ x in place of x (batch, n, k), for u (batch or 1, n, n) (BLAS: trsm)."""
    half = u.shape[1] // 2
    if half == 0:
        x /= u.real
        return x
    solve_upper(u[:, half:, half:], x[:, half:])
    x[:, :half] -= u[:, :half, half:] @ x[:, half:]
    solve_upper(u[:, :half, :half], x[:, :half])
    return x


def solve_adjoint(u: Array, x: Array) -> Array:
    """U⁻ᴴ x in place of x, with the shapes of `solve_upper`."""
    half = u.shape[1] // 2
    if half == 0:
        x /= u.real
        return x
    solve_adjoint(u[:, :half, :half], x[:, :half])
    x[:, half:] -= u[:, :half, half:].mT.conj() @ x[:, :half]
    solve_adjoint(u[:, half:, half:], x[:, half:])
    return x
