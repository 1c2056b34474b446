"""Pencils whose B is only semidefinite, as a lumped mass matrix is, by shifting and inverting.

With A - σ B = Uᴴ U, the problem A v = λ B v becomes C y = μ y, for C = U⁻ᴴ B U⁻¹. Then

    λ = σ + 1 / μ,    v = U⁻¹ y / √μ,

so the lowest λ come from the largest μ, which are the best known. A freedom without mass has μ = 0.
"""

from typing import NamedTuple

import numpy as np

from stedc.constants import SIGMA_TOO_HIGH, SOLVED
from stedc.definite.cholesky import solve_adjoint
from stedc.records import Array, Cholesky, Inverted, Scaled
from stedc.scaling.scale import hermitian
from stedc.status import Solution


class Roundings(NamedTuple):
    """How far rounding may move a μ of 0, in eps."""

    of_solver: float  # times the largest μ
    of_entries: float = 4.0  # times the sum of `weigh_rounding`
    indefinite_from: float = 4.0  # times both: a μ further below 0 shows that B is indefinite

    @classmethod
    def of(cls, n: int) -> "Roundings":
        return cls(of_solver=2 * n**0.5)


@np.errstate(all="ignore")
def shift_pencil(a: Array, b: Array, lower: bool, sigma: float) -> Array:
    """A - σ B, rounded once, with both triangles."""
    wide = np.promote_types(a.dtype, np.float64)
    return (hermitian(a, lower) - sigma * hermitian(b, lower).astype(wide)).astype(a.dtype)


@np.errstate(all="ignore")
def weigh_rounding(c: Array, u: Array) -> Array:
    """Terms (batch, n) whose sum, times eps, bounds what rounding B's entries does to any μ.

    Forming C rounds B = Uᴴ C U at the size of its terms, which the diagonal R of Uᴴ diag(C) U
    shows. The terms are the squared rows of U⁻ᴴ R^½. Where B's entries cancel in a soft mode of A,
    their sum is far above the largest μ.
    """
    sizes = (abs(u) ** 2 * abs(c.diagonal(0, 1, 2))[:, :, None]).sum(axis=1)
    roots = np.eye(c.shape[1], dtype=c.dtype) * np.sqrt(sizes)[:, None]
    return (abs(solve_adjoint(u, roots)) ** 2).sum(axis=2)


@np.errstate(all="ignore")
def invert(
    spectrum: Solution, weights: Array, b: Scaled, factor: Cholesky, sigma: float, columns: range
) -> Inverted:
    """From all eigenpairs (μ, y) of C. σ is added in the units of the scaled B."""
    mu, y, info = spectrum
    n, wide, eps = mu.shape[1], mu.astype(float), float(np.finfo(mu.dtype).eps)
    of_solver, of_entries, indefinite_from = Roundings.of(n)
    largest, weight = abs(wide).max(axis=1), weights.sum(axis=1, dtype=float)
    rounding = eps * (of_solver * largest + of_entries * weight)
    finite = wide > rounding[:, None]
    wanted = n - 1 - np.array(columns)
    inverse = np.where(finite, 1 / wide, 0)[:, wanted]
    w = np.where(finite[:, wanted], np.ldexp(sigma, b.exponent)[:, None] + inverse, 0)
    v = y if y is None else y.take(wanted, axis=2) * np.sqrt(inverse).astype(mu.dtype)[:, None]
    failures = [factor.info > 0, wide[:, 0] < -indefinite_from * rounding]
    return Inverted(
        Solution(w.astype(mu.dtype, order="C"), v, info.copy()),
        finite.sum(axis=1, dtype=np.int32),
        np.select(failures, [SIGMA_TOO_HIGH, n], SOLVED).astype(np.int32),
    )
