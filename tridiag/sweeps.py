"""The back-transformation of the bulge chase."""

from typing import NamedTuple

import numpy as np

from stedc.records import Array


class Sweeps(NamedTuple):
    """Q = S₀ S₁ … Sₙ₋₂, where S_s is the product of the reflectors I - tau v vᴴ of sweep s.

    That of position j acts on the b rows from s + 1 + j b on, so those of one sweep commute.
    """

    v: Array  # (batch, sweeps, positions, b): 0 in the rows from n on
    tau: Array  # (batch, sweeps, positions)

    @classmethod
    def identity(cls, batch: int, sweeps: int, positions: int, b: int, dtype: np.dtype) -> "Sweeps":
        shape = batch, sweeps, positions
        return cls(np.zeros((*shape, b), dtype), np.zeros(shape, dtype))

    def apply(self, z: Array) -> Array:
        """Q z, one sweep at a time, from the last."""
        (batch, n, k), b = z.shape, self.v.shape[3]
        padded = np.zeros((batch, n + b, k), self.v.dtype)
        padded[:, :n] = z
        for s in reversed(range(n - 1)):
            count = -(-(n - 1 - s) // b)
            v, tau = self.v[:, s, :count, :, None], self.tau[:, s, :count, None, None]
            rows = padded[:, s + 1 : s + 1 + count * b].reshape(batch, count, b, k, copy=False)
            rows -= (tau * v) * (v.mT.conj() @ rows)
        return np.ascontiguousarray(padded[:, :n])
