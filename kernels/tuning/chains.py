"""The resident reduction as a chain of ever smaller teams: the quickest one, by their timings.

A wide team with small tiles has the shortest wait, and a narrow one with large tiles lets most
matrices run at once. Which wins depends on how the batch divides into waves, so no threshold is
set. Each team's time for a column is known, and the chain is a shortest path over their widths.
"""

from dataclasses import replace
from functools import lru_cache
from math import inf
from typing import NamedTuple

import numpy as np

from stedc.gpu.device import LARGEST_CLUSTER, Device
from stedc.gpu.operations import ceil_div
from stedc.kernels.tuning.layouts import AnyTeam, ColumnTimes, LaneTeam
from stedc.kernels.tuning.tuning import Tuning

RESERVED_BYTES = 1024  # of shared memory, which CUDA keeps for each block
CHOICES = 6  # of the next team's width


class Link(NamedTuple):
    """One kernel of the resident reduction."""

    team: AnyTeam
    clustered: bool
    steps: int


def largest_resident(itemsize: int, tuning: Tuning) -> int:
    return max(team.width for team, _ in fitting_teams(itemsize, tuning))


def largest_bidiagonal(itemsize: int, tuning: Tuning) -> int:
    return largest_resident(itemsize, for_bidiagonal(tuning))


def fitting_teams(itemsize: int, tuning: Tuning) -> list[tuple[AnyTeam, bool]]:
    """Each team that fits the card, as a cluster and not."""
    return _ways(itemsize, tuning, tuning.device)


def resident_chain(batch: int, n: int, dtype: np.dtype, tuning: Tuning) -> tuple[Link, ...]:
    return _quickest(tuning.planned_batch or batch, n, dtype, tuning, tuning.device)[1]


def bidiagonal_chain(batch: int, n: int, dtype: np.dtype, tuning: Tuning) -> tuple[Link, ...]:
    """It has one more step, since the last entry is reflected too."""
    *links, last = resident_chain(batch, n, dtype, for_bidiagonal(tuning))
    return *links, last._replace(steps=last.steps + 1)


@lru_cache(maxsize=64)
def for_bidiagonal(tuning: Tuning) -> Tuning:
    """The tuning with which this module's functions choose among the bidiagonal teams.

    Each of their steps waits for two exchanges.
    """
    return replace(tuning, teams=tuning.bidiagonal_teams, grid_delay=2 * tuning.grid_delay)


def teams_at_once(team: AnyTeam, clustered: bool, tuning: Tuning) -> int:
    # A cluster cannot span two of the card's partitions, which leaves some of it unused.
    share = tuning.cluster_share if clustered and team.blocks > 2 else 1
    return max(1, int(tuning.device.multiprocessors * share) * team.sharing // team.blocks)


@lru_cache(maxsize=64)
def _ways(itemsize: int, tuning: Tuning, device: Device) -> list[tuple[AnyTeam, bool]]:
    def fits(team: AnyTeam, clustered: bool) -> bool:
        shared = team.sharing * (team.shared_bytes(itemsize, clustered) + RESERVED_BYTES)
        most = device.largest_cluster if clustered else device.multiprocessors * team.sharing
        return shared <= device.shared_bytes + RESERVED_BYTES and clustered < team.blocks <= most

    return [(x, way) for x in tuning.teams[itemsize] for way in (True, False) if fits(x, way)]


@lru_cache(maxsize=4096)
def _quickest(
    batch: int, n: int, dtype: np.dtype, tuning: Tuning, device: Device
) -> tuple[float, tuple[Link, ...]]:
    """Microseconds, and the chain."""
    ways = _ways(dtype.itemsize, tuning, device)
    widths = {team.width for team, _ in ways}
    smaller = sorted((x for x in {1, *widths} if x < n), reverse=True)[:CHOICES] or [1]
    widest = 2 * min(x for x in widths if x >= n)
    best: tuple[float, tuple[Link, ...]] = inf, ()
    for team, clustered in (way for way in ways if n <= way[0].width <= widest):
        if isinstance(team, LaneTeam):
            ends = [1]
        else:
            ends = [x for x in smaller if n - x <= team.most_steps] or [n - team.most_steps]
        times = _times(team, dtype, tuning, device)
        column = _column_time(batch, team, clustered, times, tuning)
        for end in ends:
            time, rest = _quickest(batch, end, dtype, tuning, device) if end > 1 else (0, ())
            filled = (n + end) / 2 / team.width
            columns = (n - end) * _shrunk(times, filled) + tuning.handover_columns
            time += columns * column + tuning.launch_microseconds
            if time < best[0]:
                best = time, (Link(team, clustered, n - end), *rest)
    return best


def _times(team: AnyTeam, dtype: np.dtype, tuning: Tuning, device: Device) -> ColumnTimes:
    """As timed, but no quicker than a card with slow float64 can do the arithmetic."""
    timed = tuning.teams[dtype.itemsize][team]
    if dtype.char in "fF" or not device.has_slow_float64:
        return timed
    work = team.multiply_adds * (4 if dtype.kind == "c" else 1)
    least = work / team.blocks * device.float64_ratio / tuning.float32_rate
    return ColumnTimes(
        max(timed.alone, least), max(timed.crowded, least * team.sharing), timed.late
    )


def _column_time(
    batch: int, team: AnyTeam, clustered: bool, times: ColumnTimes, tuning: Tuning
) -> float:
    """For the whole batch, wave after wave."""
    at_once = teams_at_once(team, clustered, tuning)
    waves, rest = divmod(batch, at_once)
    crowd = (ceil_div(rest * team.sharing, at_once) - 1) / max(1, team.sharing - 1)
    last = times.alone + crowd * (times.crowded - times.alone) if rest else 0
    # A team that could be a cluster was timed as one.
    delay = tuning.grid_delay if 1 < team.blocks <= LARGEST_CLUSTER and not clustered else 0
    return waves * times.crowded + last + ceil_div(batch, at_once) * delay


def _shrunk(times: ColumnTimes, filled: float) -> float:
    """The factor on a column's time where the matrix fills that share of the team's width.

    The times were taken at 7/8 and at 5/8. Below that, a column is mostly latency.
    """
    return 1 + (times.late - 1) * (7 / 8 - max(filled, 5 / 8)) * 4
