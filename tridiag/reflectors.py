"""Blocked back-transformation (LAPACK: ormtr, unmtr)."""

from typing import NamedTuple

import numpy as np

from stedc.records import Array
from stedc.tridiag.runs import gram_runs, multiply_in_runs, product_runs

LARGEST_BLOCK = 96


class Reflectors(NamedTuple):
    """Q = H₀ H₁ …, with Hₖ = I - tau[k] v[k] v[k]ᴴ for k < min(rows, n - offset)."""

    v: Array  # (batch, rows, n): row k is 1 at entry k + offset, and 0 before it
    tau: Array  # (batch, rows)
    offset: int = 1  # the subdiagonals that the reduction left

    def apply(self, z: Array) -> Array:
        """Q z, one block of reflectors at a time, from the last."""
        count = min(self.v.shape[1], self.v.shape[2] - self.offset)
        z = z.astype(self.v.dtype, order="C", copy=False)
        # The rounding in a block's T grows with the block, and the contract's unit with n.
        size = min(LARGEST_BLOCK, max(8, z.shape[1] // 4))
        for start in reversed(range(0, count, size)):
            block, top = slice(start, min(start + size, count)), start + self.offset
            v, rows = self.v[:, block, top:], z[:, top:]
            dots = multiply_in_runs(v.conj(), rows, product_runs(v.shape[2], z.shape[1]))
            rows -= v.mT @ (triangular_factor(v, self.tau[:, block]) @ dots)
        return z


def triangular_factor(v: Array, tau: Array) -> Array:
    """Upper triangular T with H₀ H₁ … = I - V T Vᴴ, for V's columns in the rows of v (larft).

    The recurrence multiplies by tau and never divides, so tau = 0 is an ordinary case.
    """
    gram = multiply_in_runs(v.conj(), v.mT, gram_runs(v.shape[2]))
    t = np.zeros_like(gram)
    for k in range(tau.shape[1]):
        t[:, :k, k] = -tau[:, k, None] * (t[:, :k, :k] @ gram[:, :k, k, None])[..., 0]
        t[:, k, k] = tau[:, k]
    return t
