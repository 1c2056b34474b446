"""Positive definite matrices: the Cholesky factor, triangular solves, and linear systems."""

import numpy as np

from stedc.records import Array, Cholesky
from stedc.scaling import hermitian, largest_part, times_power_of_two
from stedc.status import NOT_FINITE, OVERFLOW, SOLVED, LinearSolution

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


@np.errstate(all="ignore")
def solve_definite(a: Array, b: Array, lower: bool, shift: float) -> LinearSolution:
    """The x with (A + shift I) x = b, for a (batch, n, n) and b (batch, n, k) (LAPACK: posv).

    It solves (S A S + shift S²) y = S b T and returns S y T⁻¹. The diagonal S and T hold powers of
    two that bring the diagonal of A and each column of b near 1, which rounds nothing.
    """
    a, diagonal = hermitian(a, lower), np.arange(a.shape[1])
    finite = np.isfinite(a).all(axis=(1, 2)) & np.isfinite(b).all(axis=(1, 2))
    sizes = np.maximum(abs(a[:, diagonal, diagonal].real), abs(shift), dtype=np.float64)
    s = -(np.frexp(sizes)[1] // 2)[:, :, None]
    a = times_power_of_two(a, s + s.mT)
    a[:, diagonal, diagonal] += np.ldexp(shift, 2 * s[:, :, 0])
    u, minor = cholesky(a)

    exponents = np.frexp(largest_part(b))[1] + s
    t = -exponents.max(axis=1, keepdims=True, where=b != 0, initial=exponents.min())
    y = solve_upper(u, solve_adjoint(u, np.ascontiguousarray(times_power_of_two(b, s + t))))
    x = times_power_of_two(y, s - t)

    overflowed = ~np.isfinite(x).all(axis=(1, 2))
    info = np.select([~finite, minor > 0, overflowed], [NOT_FINITE, minor, OVERFLOW], SOLVED)
    x[info != SOLVED] = np.nan
    return LinearSolution(x, info.astype(np.int32))
