"""Which kernels serve a problem, from its batch, order and bytes per entry, and the device alone.

Most choices have two forms. A batch that fills the card gets the layout that does the least work,
and a smaller one gets the layout with the shortest wait.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from stedc.kernels.layouts import Group, Slab, Team
from stedc.kernels.limits import Device
from stedc.kernels.operations import ceil_div

REFLECTOR_BLOCK = 128
PORTABLE_CLUSTER = 8

# By bytes per entry. The lists ascend in size.
ONE_STAGE_UP_TO = {4: 4608, 8: 3328, 16: 2816}
_WARP_LANES = {  # by size
    4: {3: 1, 4: 1, 6: 1, 8: 2, 10: 2, 12: 2, 16: 4, 20: 4, 24: 4, 28: 8, 32: 8},
    8: {3: 1, 4: 1, 6: 2, 8: 2, 10: 2, 12: 4, 16: 4, 20: 8, 24: 8, 28: 16, 32: 16},
    16: {3: 1, 4: 2, 5: 2, 8: 4, 10: 4, 12: 4, 16: 8, 20: 10, 24: 16, 32: 32},
}
WARP_GROUPS = {key: [*map(Group._make, lanes.items())] for key, lanes in _WARP_LANES.items()}
FULL_TEAMS = {
    4: [
        Team(4, 8, 8, 4, 16),
        Team(8, 8, 8, 8, 8),
        Team(8, 16, 12, 6, 4),
        Team(16, 16, 8, 8, 2),
        Team(16, 16, 12, 12),
        Team(8, 32, 16, 8),
        Team(8, 32, 14, 10),
        Team(8, 32, 12, 12),
        Team(4, 64, 16, 8),
        Team(4, 64, 14, 10),
        Team(4, 64, 12, 12),
        Team(2, 128, 16, 8),
        Team(2, 128, 15, 10),
        Team(2, 128, 12, 12),
        Team(1, 256, 16, 8),
    ],
    8: [
        Team(4, 8, 8, 4, 12),
        Team(8, 8, 8, 8, 4),
        Team(16, 8, 6, 12, 2),
        Team(16, 16, 8, 8),
        Team(16, 16, 6, 12),
        Team(4, 32, 8, 8, 2),
        Team(8, 32, 6, 12),
        Team(4, 64, 8, 8),
        Team(4, 64, 6, 12),
        Team(2, 128, 8, 8),
        Team(2, 128, 6, 12),
    ],
    16: [
        Team(8, 8, 4, 4, 6),
        Team(16, 8, 4, 8, 2),
        Team(16, 16, 6, 6),
        Team(16, 16, 4, 8),
        Team(8, 32, 6, 6),
        Team(8, 32, 4, 8),
        Team(4, 64, 6, 6),
        Team(4, 64, 4, 8),
        Team(2, 128, 6, 6),
        Team(2, 128, 4, 8),
    ],
}
QUICK_TEAMS = {
    4: [
        Team(16, 8, 4, 8),
        Team(16, 16, 8, 8),
        Team(8, 32, 4, 8),
        Team(4, 64, 8, 8),
        Team(2, 128, 8, 8),
    ],
    8: [
        Team(16, 8, 4, 8),
        Team(8, 16, 4, 8),
        Team(8, 32, 4, 8),
        Team(4, 64, 8, 8),
        Team(2, 128, 4, 8),
    ],
    16: [Team(8, 16, 2, 4), Team(8, 32, 2, 4), Team(4, 64, 4, 4), Team(2, 128, 2, 4)],
}


class Link(NamedTuple):
    """One kernel of the resident reduction."""

    team: Team
    clustered: bool
    steps: int


def warp_group(n: int, itemsize: int) -> Group | None:
    return next((group for group in WARP_GROUPS[itemsize] if n <= group.size), None)


def block_group(batch: int, n: int, dtype: np.dtype, device: Device) -> Group | None:
    """QL is one long recurrence, so a few matrices are done sooner by a tree in a block each."""
    most_each = 4 if n <= 16 else 8 if n <= 20 else 16 if n <= 32 else 32 // dtype.itemsize
    if not 8 < n <= 64 or batch > most_each * device.multiprocessors:
        return None
    group = Group(32 if n <= 32 else 64, 2)
    return group if group.block_bytes(dtype) <= device.shared_bytes else None


def takes_two_stages(n: int, itemsize: int) -> bool:
    return n > ONE_STAGE_UP_TO[itemsize]


@lru_cache
def largest_resident(itemsize: int, device: Device) -> int:
    return max(t.width for t in FULL_TEAMS[itemsize] if t.blocks <= device.multiprocessors)


@lru_cache
def resident_chain(batch: int, n: int, itemsize: int, device: Device) -> tuple[Link, ...]:
    """Ever smaller teams, each of which reduces the matrix until the next one can hold it."""

    def at_once(team: Team) -> bool:
        # A cluster cannot span two of the card's partitions, which leaves an eighth of it unused.
        usable = device.multiprocessors * (7 / 8 if 1 < team.blocks <= 16 else 1)
        return batch * team.blocks <= usable

    quick = [team for team in QUICK_TEAMS[itemsize] if at_once(team)]
    teams = quick if any(n <= team.width for team in quick) else FULL_TEAMS[itemsize]
    team = next(team for team in teams if n <= team.width)
    left = max((other.width for other in teams if other.width < n), default=1)
    fits_cluster = 1 < team.blocks <= device.largest_cluster
    link = Link(team, fits_cluster and (team.blocks <= PORTABLE_CLUSTER or at_once(team)), n - left)
    return (link, *resident_chain(batch, left, itemsize, device)) if left > 1 else (link,)


def column_slab(batch: int, n: int, columns: int, itemsize: int, device: Device) -> Slab | None:
    """The layout of the back-transformation in registers; None where GEMMs are faster."""
    if batch * columns <= 8 * device.multiprocessors and n <= 512:
        return Slab(32, max(4, _power_of_two(ceil_div(n, 32))), 1, 128)
    if n > (384 if itemsize == 4 else 192):
        return None
    rows = 128 // itemsize
    lanes = max(2, _power_of_two(ceil_div(n, rows)))
    slab = Slab(lanes, rows * 3 // 4 if 4 * n <= 3 * lanes * rows else rows, 4, 32)
    return slab._replace(threads=min(128, _power_of_two(ceil_div(columns, slab.width)) * 32))


def sweep_leg(positions: int, blocks_per_pass: int, device: Device) -> int:
    """Positions between a pass's reports: few enough for overlapping passes to fill the card."""
    return _power_of_two(ceil_div(positions * blocks_per_pass, 16 * device.multiprocessors))


def leaf_group(leaves: int, leaf: int, device: Device) -> Group:
    if leaf > 32:
        raise ValueError(f"the CUDA stages take leaves of at most 32 rows, got {leaf}")
    size = 16 if leaf <= 16 else 32
    return Group(size, size if leaves <= 16 * device.multiprocessors else size * size // 64)


def merge_group(merges: int, size: int, device: Device) -> Group | None:
    """The layout of a merge in one block; None where it is better spread over several."""
    few = merges <= 2 * device.multiprocessors
    if size > (256 if few else 512):
        return None
    return Group(max(32, _power_of_two(size)), 4 if few else 1)


def lanes_per_root(roots: int, device: Device) -> int:
    per_multiprocessor = roots / device.multiprocessors
    return 32 if per_multiprocessor <= 32 else 4 if per_multiprocessor <= 256 else 1


def _power_of_two(at_least: int) -> int:
    return 1 << (at_least - 1).bit_length()
