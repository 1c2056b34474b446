"""The inputs of the GPU MODE `eigh` leaderboard, and its 13 timed cases.

A kind's `cond` is the number of decades that its grading or its spectrum spans.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from stedc.records import Array
from stedc.reference.gallery.builder import Builder, Family, adjoint, build

SMALLEST = 2.0**-22  # where the even and geometric spectra end


def dense(b: Builder, cond: int) -> Array:
    """Gaussian, with rows and columns both graded."""
    grading = b.xp.asarray(_decades(b.n, cond)[::-1].copy())
    return b.normal() * (grading[:, None] * grading)


def rowscale(b: Builder, cond: int) -> Array:
    return dense(b, max(cond, 4))


def psd(b: Builder, cond: int) -> Array:
    """The covariance of n Gaussian samples of falling size."""
    samples = b.normal() * b.xp.asarray(_decades(b.n, max(cond, 1))[::-1] / b.n**0.5)
    return samples @ adjoint(samples)


def band(b: Builder, cond: int) -> Array:
    """A narrow Gaussian band on a diagonal ramp."""
    return b.banded(b.normal(), np.clip(b.n // 32, 2, 32)) + b.tridiagonal(_ramp(b.n))


def spectrum(b: Builder, cond: int) -> Array:
    """Geometric magnitudes with alternating signs."""
    return b.planted(np.resize([-1, 1], b.n) * _decades(b.n, max(cond, 1)))


def rankdef(b: Builder, cond: int, noise: float = 0.0) -> Array:
    """Rank 3n/4, but for eigenvalues of at most `noise`."""
    rank = 3 * b.n // 4
    return b.planted(np.append(noise * _decades(b.n - rank, 2), _decades(rank, max(cond, 1))))


def nearrank(b: Builder, cond: int) -> Array:
    return rankdef(b, cond, noise=1e-6)


def repeated(b: Builder, cond: int) -> Array:
    """Up to 16 distinct eigenvalues."""
    distinct = min(max(b.n // 8, 1), 16)
    copies = (b.n + distinct - 1) // distinct
    return b.planted(_ramp(distinct)[np.arange(b.n) // copies])


def clustered(b: Builder, cond: int) -> Array:
    """A third of the eigenvalues within 1e-5 of -1, a third within 1e-6 of 1, a third above."""
    third = np.searchsorted([b.n // 3, 2 * b.n // 3], np.arange(b.n), side="right")
    centre, width = np.array([[-1, 1, 1], [1e-5, 1e-6, 1e-5]])[:, third]
    return b.planted(centre + width * _ramp(b.n))


def even(b: Builder, cond: int) -> Array:
    return b.planted(b.signs() * np.linspace(1, SMALLEST, b.n))


def geometric(b: Builder, cond: int) -> Array:
    return b.planted(b.signs() * np.geomspace(1, SMALLEST, b.n))


def mixed(b: Builder, cond: int) -> Array:
    """Each matrix of a kind drawn at random."""
    odds = np.array(list(_ODDS.values()))
    drawn = b.rng.choice(len(odds), b.batch, p=odds / odds.sum())
    a = b.tridiagonal(0.0)
    for number, kind in enumerate(_ODDS):
        members = np.flatnonzero(drawn == number)
        if len(members):
            a[b.xp.asarray(members)] = kind(b.part(len(members)), cond)
    return a


def _decades(count: int, decades: int) -> Array:
    """Values that rise geometrically from 10**-decades to 1."""
    return np.logspace(-decades, 0, count)


def _ramp(count: int) -> Array:
    return np.linspace(-1, 1, count)


_ODDS: dict[Callable[..., Array], int] = {dense: 6, psd: 2}
_ODDS |= dict.fromkeys([spectrum, rankdef, nearrank, repeated, clustered, band, rowscale], 1)
KINDS = {kind.__name__: kind for kind in (*_ODDS, even, geometric, mixed)}

FAMILIES: dict[str, Family] = {
    **{f"leaderboard_{name}": partial(kind, cond=2) for name, kind in KINDS.items()},
    "leaderboard_graded": partial(dense, cond=12),
    "leaderboard_large": lambda b: dense(b, 2) * float(b.limits.max) ** 0.5,
    "leaderboard_small": lambda b: dense(b, 2) * float(b.limits.tiny) ** 0.5,
}


class TimedCase(NamedTuple):
    kind: str
    batch: int
    n: int
    cond: int = 0

    def build(self, seed: int = 0, device: str = "cpu") -> Array:
        """The case's float32 matrices (batch, n, n)."""
        family = partial(KINDS[self.kind], cond=self.cond)
        return build(family, self.n, self.batch, "float32", seed, device)


CASES = (
    TimedCase("dense", 20, 32, cond=1),
    TimedCase("dense", 40, 176, cond=1),
    TimedCase("dense", 40, 352, cond=1),
    TimedCase("dense", 640, 512, cond=2),
    TimedCase("dense", 60, 1024, cond=2),
    TimedCase("dense", 8, 2048, cond=1),
    TimedCase("mixed", 640, 512, cond=2),
    TimedCase("mixed", 60, 1024, cond=2),
    TimedCase("rankdef", 640, 512),
    TimedCase("clustered", 640, 512),
    TimedCase("nearrank", 60, 1024),
    TimedCase("even", 640, 512),
    TimedCase("geometric", 60, 1024),
)
