"""Which kernels serve a problem, from its batch, order and bytes per entry, and the device alone."""

from functools import lru_cache

import numpy as np

from stedc.kernels.layouts import Group, Slab, Team
from stedc.kernels.limits import Device
from stedc.kernels.source import ceil_div

REFLECTOR_BLOCK = 128

TEAMS = {
    4: [
        Team(8, 8, 8, 8, 8),
        Team(8, 16, 16, 8, 2),
        Team(16, 16, 12, 12),
        Team(8, 32, 16, 8),
        Team(4, 64, 16, 8),
        Team(2, 128, 16, 8),
        Team(1, 256, 16, 8),
    ],
    8: [
        Team(8, 16, 8, 4, 4),
        Team(16, 16, 8, 8),
        Team(8, 32, 8, 8),
        Team(4, 64, 8, 8),
        Team(2, 128, 8, 8),
        Team(1, 256, 12, 6),
    ],
    16: [
        Team(8, 16, 8, 4, 2),
        Team(8, 32, 8, 4),
        Team(4, 64, 8, 4),
        Team(2, 128, 8, 4),
        Team(1, 256, 8, 4),
    ],
}


def _teams(itemsize: int, device: Device) -> list[Team]:
    return [team for team in TEAMS[itemsize] if team.blocks <= device.multiprocessors]


@lru_cache
def largest_resident(itemsize: int, device: Device) -> int:
    return _teams(itemsize, device)[-1].width


@lru_cache
def resident_chain(
    batch: int, n: int, itemsize: int, device: Device
) -> list[tuple[Team, bool, int]]:
    teams = _teams(itemsize, device)
    chain = []
    for team, smaller in reversed(list(zip(teams, [1] + [t.width for t in teams]))):
        if n > smaller or smaller == 1:
            chain.append((team, 1 < team.blocks <= device.largest_cluster, n - smaller))
            n = smaller
    return chain


def column_slab(batch: int, n: int, columns: int, itemsize: int, device: Device) -> Slab | None:
    rows = 128 // itemsize
    if n > 32 * rows:
        return None
    return Slab(max(2, 1 << (ceil_div(n, rows) - 1).bit_length()), rows, 4, 128)


def leaf_group(leaves: int, leaf: int, itemsize: int, device: Device) -> tuple[int, int]:
    if leaf > 32:
        raise ValueError(f"the CUDA stages take leaves of at most 32 rows, got {leaf}")
    size = 16 if leaf <= 16 else 32
    return size, size


def lanes_per_root(roots: int, device: Device) -> int:
    return (
        32
        if roots <= 32 * device.multiprocessors
        else 4
        if roots <= 256 * device.multiprocessors
        else 1
    )


def small_group(batch: int, n: int, dtype: np.dtype, device: Device) -> Group | None:
    if n > 32:
        return None
    size = 3 if n <= 3 else 1 << (n - 1).bit_length()
    return Group(size, 1 if size <= 4 else size // 2)


def merge_group(merges: int, size: int, itemsize: int, device: Device) -> Group | None:
    if size > 256:
        return None
    return Group(max(64, 1 << (size - 1).bit_length()), 1 if merges > device.multiprocessors else 4)
