"""Blocked back-transformation (LAPACK: ormtr, unmtr)."""

from typing import NamedTuple

import numpy as np

from stedc.records import Array

BLOCK = 96


class Reflectors(NamedTuple):
    """Q = H₀ H₁ … Hₙ₋₂, with Hₖ = I - tau[k] v[k] v[k]ᴴ."""

    v: Array  # (batch, n, n): row k is 0 up to entry k, and 1 at entry k + 1
    tau: Array  # (batch, n)

    def apply(self, z: Array) -> Array:
        """Q z, one block of reflectors at a time, from the last."""
        n = self.tau.shape[1]
        z = z.astype(self.v.dtype, order="C", copy=False)
        for start in reversed(range(0, n - 1, BLOCK)):
            block = slice(start, min(start + BLOCK, n - 1))
            v, rows = self.v[:, block, start + 1 :], z[:, start + 1 :]
            rows -= v.mT @ (triangular_factor(v, self.tau[:, block]) @ (v.conj() @ rows))
        return z


def triangular_factor(v: Array, tau: Array) -> Array:
    """Upper triangular T with H₀ H₁ … = I - V T Vᴴ, for V's columns in the rows of v (larft).

    The recurrence multiplies by tau and never divides, so tau = 0 is an ordinary case.
    """
    gram = v.conj() @ v.mT
    t = np.zeros_like(gram)
    for k in range(tau.shape[1]):
        t[:, :k, k] = -tau[:, k, None] * (t[:, :k, :k] @ gram[:, :k, k, None])[..., 0]
        t[:, k, k] = tau[:, k]
    return t
