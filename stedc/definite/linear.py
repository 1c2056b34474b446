"""Positive definite linear systems."""

import numpy as np

from stedc.constants import NOT_FINITE, OVERFLOWED, SOLVED, precision
from stedc.definite.cholesky import cholesky, solve_adjoint, solve_upper
from stedc.definite.equilibrate import largest_exponent, row_exponents
from stedc.records import Array
from stedc.scaling.powers import times_power_of_two
from stedc.scaling.scale import hermitian
from stedc.scaling.symmetry import reject
from stedc.status import LinearSolution


@np.errstate(all="ignore")
def solve_definite(a: Array, b: Array, lower: bool, shift: float) -> LinearSolution:
    """The x with (A + shift I) x = b, for a (batch, n, n) and b (batch, n, k) (LAPACK: posv).

    It solves (S A S + shift S²) y = S b T and returns S y T⁻¹. The diagonal S and T hold powers of
    two, so they round nothing. T lifts a small column clear of underflow. It lowers none, which
    would lose that column's small entries.
    """
    a, diagonal = hermitian(a, lower), np.arange(a.shape[1])
    finite = np.isfinite(a).all(axis=(1, 2))
    s = row_exponents(a, shift)[:, :, None]
    a = times_power_of_two(a, s + s.mT)
    a[:, diagonal, diagonal] += np.ldexp(shift, 2 * s[:, :, 0])
    u, minor = cholesky(a)
    return reject(solve_factored(u, s[:, :, 0], b), np.where(finite, minor, NOT_FINITE))


@np.errstate(all="ignore")
def solve_factored(u: Array, rows: Array, b: Array) -> LinearSolution:
    """The same, given S A S = Uᴴ U for S = diag(2**rows). u and rows have a batch of 1 or b's."""
    s = rows[:, :, None]
    t = np.maximum(precision(b.dtype).top_exponent - largest_exponent(b, s, axis=1), 0)
    y = solve_upper(u, solve_adjoint(u, np.ascontiguousarray(times_power_of_two(b, s + t))))
    x = times_power_of_two(y, s - t)
    failures = [~np.isfinite(z).all(axis=(1, 2)) for z in (b, x)]
    info = np.select(failures, [NOT_FINITE, OVERFLOWED], SOLVED).astype(np.int32)
    x[info != SOLVED] = np.nan
    return LinearSolution(x, info)
