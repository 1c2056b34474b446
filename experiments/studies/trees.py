"""Inputs for the studies of the tree alone, and the errors of its results."""

from typing import NamedTuple

import numpy as np

from stedc import pipeline
from stedc.arrays import move
from stedc.backends import stock_stages
from stedc.records import Array
from stedc.reference import matrix, ratios
from stedc.stages import Stages
from stedc.status import Solution


class Tridiagonal(NamedTuple):
    d: Array  # (batch, n)
    e: Array  # (batch, n - 1)

    def solve(self, stages: Stages) -> Solution:
        return pipeline.solve_tridiagonal(self.d, self.e, True, stages)

    def errors(self, stages: Stages) -> tuple[float, float]:
        """The worst residual and orthogonality ratios of the batch; infinite for a failure."""
        w, v, _ = self.solve(stages)
        residual = ratios.tridiagonal_residual(self.d, self.e, w, v)
        return float(residual.max()), float(ratios.orthogonality(v).max())


def reduced(family: str, n: int, dtype: str, seed: int, device: str) -> Tridiagonal:
    """What the stock reduction makes of one matrix of the gallery."""
    stages, a = (
        stock_stages(device),
        matrix(family, n, batch=1, dtype=dtype, seed=seed, device=device),
    )
    d, e, _ = stages.tridiagonalize(stages.scale(a, True, False).a, False)
    return Tridiagonal(d, e)


def gaussian(batch: int, n: int, seed: int, device: str) -> Tridiagonal:
    """The reduction of Gaussian float64 matrices, in distribution, at a cost of O(n).

    Each e is the length of the Gaussian column that its reflector removes.
    """
    rng = np.random.default_rng(seed)
    d = rng.standard_normal((batch, n))
    e = np.sqrt(rng.chisquare(np.arange(n - 1, 0, -1), (batch, n - 1)) / 2)
    return Tridiagonal(move(d, device), move(e, device))
