"""Positive definite matrices: the Cholesky factor, triangular solves, and linear systems."""

import numpy as np

from stedc.records import Array, Cholesky
from stedc.scaling import hermitian, largest_part, times_power_of_two, top_exponent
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


def row_exponents(a: Array, shift: float = 0) -> Array:
    """The s (batch, n) with which 2**(2 s) brings the larger of |a[i, i]| and |shift| into [¼, 1).

    Scaling both sides by such powers changes no rounding in a Cholesky factorisation, so a pivot
    that is exactly zero stays so, and none underflows merely because its units are small.
    """
    sizes = np.maximum(abs(a.diagonal(0, 1, 2).real), abs(shift), dtype=np.float64)
    return np.ascontiguousarray(-np.frexp(np.where(np.isfinite(sizes), sizes, 0))[1] // 2)


def largest_exponent(x: Array, exponents: Array, axis: int | tuple[int, ...]) -> Array:
    """That of the largest part of x * 2**exponents, which may be out of range; 0 for zeros."""
    none = np.iinfo(np.int32).min
    each = np.frexp(largest_part(x))[1] + exponents
    largest = each.max(axis=axis, keepdims=True, where=x != 0, initial=none)
    return np.where(largest == none, 0, largest)


@np.errstate(all="ignore")
def solve_definite(a: Array, b: Array, lower: bool, shift: float) -> LinearSolution:
    """The x with (A + shift I) x = b, for a (batch, n, n) and b (batch, n, k) (LAPACK: posv).

    It solves (S A S + shift S²) y = S b T and returns S y T⁻¹. The diagonal S and T hold powers of
    two, so they round nothing. T lifts a small column clear of underflow. It lowers none, which
    would lose that column's small entries.
    """
    a, diagonal = hermitian(a, lower), np.arange(a.shape[1])
    finite = np.isfinite(a).all(axis=(1, 2)) & np.isfinite(b).all(axis=(1, 2))
    s = row_exponents(a, shift)[:, :, None]
    a = times_power_of_two(a, s + s.mT)
    a[:, diagonal, diagonal] += np.ldexp(shift, 2 * s[:, :, 0])
    u, minor = cholesky(a)

    t = np.maximum(top_exponent(b.dtype) - largest_exponent(b, s, axis=1), 0)
    y = solve_upper(u, solve_adjoint(u, np.ascontiguousarray(times_power_of_two(b, s + t))))
    x = times_power_of_two(y, s - t)

    overflowed = ~np.isfinite(x).all(axis=(1, 2))
    info = np.select([~finite, minor > 0, overflowed], [NOT_FINITE, minor, OVERFLOW], SOLVED)
    x[info != SOLVED] = np.nan
    return LinearSolution(x, info.astype(np.int32))
