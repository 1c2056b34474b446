"""Inputs for the studies of the tree alone, and the errors of its results."""

from typing import NamedTuple

import numpy as np

from stedc import pipeline
from stedc.arrays import move, namespace
from stedc.records import Array
from stedc.reference import matrix, ratios
from stedc.stages import Stages
from stedc.status import Solution
from stedc.stock import run, stock_stages


class Tridiagonal(NamedTuple):
    d: Array  # (batch, n)
    e: Array  # (batch, n - 1)

    def solve(self, stages: Stages) -> Solution:
        """With vectors; by fused kernels and replayed launches where `stages` have those."""
        return run(pipeline.solve_tridiagonal, [self.d, self.e], pipeline.Wanted(), stages)

    def errors(self, stages: Stages) -> tuple[float, float]:
        """The worst residual and orthogonality ratios of the batch; infinite for a failure."""
        w, v, _ = self.solve(stages)
        residual = ratios.tridiagonal_residual(self.d, self.e, w, v)
        return float(residual.max()), float(ratios.orthogonality(v).max())


def reduced(family: str, n: int, dtype: str, seed: int, device: str, batch: int = 1) -> Tridiagonal:
    """What the stock reduction makes of matrices of the gallery, in their own units."""
    a = matrix(family, n, batch=batch, dtype=dtype, seed=seed, device=device)
    stages = stock_stages(device)
    scaled = stages.scale(a, True, False)
    d, e, _ = stages.tridiagonalize(scaled.a, False)
    return Tridiagonal(*(namespace(x).ldexp(x, scaled.exponent[:, None]) for x in (d, e)))


def gaussian(batch: int, n: int, seed: int, device: str, dtype: str = "float64") -> Tridiagonal:
    """The reduction of Gaussian matrices, in distribution, at a cost of O(n).

    Each e is the length of the Gaussian column that its reflector removes.
    """
    rng = np.random.default_rng(seed)
    d = rng.standard_normal((batch, n))
    e = np.sqrt(rng.chisquare(np.arange(n - 1, 0, -1), (batch, n - 1)) / 2)
    return Tridiagonal(move(d.astype(dtype), device), move(e.astype(dtype), device))
