"""Which kernels serve a problem, from its shape, its bytes per entry and a `Tuning` alone.

Most choices have two forms. A batch that fills the card gets the layout that does the least work,
and a smaller one gets the layout with the shortest wait.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from stedc.constants import MAX_BANDWIDTH
from stedc.kernels.launch.operations import ceil_div
from stedc.kernels.tuning.layouts import Group, Slab, Team
from stedc.kernels.tuning.tuning import Tuning
from stedc.tree.options import LARGEST_CUDA_LEAF

PORTABLE_CLUSTER = 8  # blocks; CUDA promises no more on every card that has clusters


class Link(NamedTuple):
    """One kernel of the resident reduction."""

    team: Team
    clustered: bool
    steps: int


def warp_group(batch: int, n: int, itemsize: int, tuning: Tuning) -> Group | None:
    row = _first_that_holds(n, tuning.warp_lanes[itemsize])
    quick = _first_that_holds(n, tuning.quick_warp_lanes)
    few = (
        quick and batch * quick[1] <= 32 * tuning.quick_warps_per_sm * tuning.device.multiprocessors
    )
    if row and quick and few and quick[1] > row[1]:
        row = quick
    return row and Group(*row)


def block_group(batch: int, n: int, dtype: np.dtype, tuning: Tuning) -> Group | None:
    """QL is one long recurrence, so a few matrices are done sooner by a tree in a block each."""
    row, device = _first_that_holds(n, tuning.block_matrices_per_sm[dtype.itemsize]), tuning.device
    if row is None or batch > row[1] * device.multiprocessors:
        return None
    group = Group(32 if n <= 32 else 64, 2)
    return group if group.block_bytes(dtype) <= device.shared_bytes else None


def takes_two_stages(n: int, itemsize: int, tuning: Tuning) -> bool:
    return n > max(tuning.one_stage_up_to[itemsize], MAX_BANDWIDTH)


def largest_resident(itemsize: int, tuning: Tuning) -> int:
    multiprocessors = tuning.device.multiprocessors
    return max(t.width for t in tuning.full_teams[itemsize] if t.blocks <= multiprocessors)


def resident_chain(batch: int, n: int, itemsize: int, tuning: Tuning) -> tuple[Link, ...]:
    """Ever smaller teams, each of which reduces the matrix until the next one can hold it."""
    device = tuning.device

    def at_once(team: Team) -> bool:
        # A cluster cannot span two of the card's partitions, which leaves some of it unused.
        share = tuning.cluster_share if 1 < team.blocks <= 2 * PORTABLE_CLUSTER else 1
        return batch * team.blocks <= device.multiprocessors * share

    quick = [team for team in tuning.quick_teams[itemsize] if at_once(team)]
    teams = quick if any(n <= team.width for team in quick) else tuning.full_teams[itemsize]
    team = next(team for team in teams if n <= team.width)
    left = max((other.width for other in teams if other.width < n), default=1)
    fits_cluster = 1 < team.blocks <= device.largest_cluster
    link = Link(team, fits_cluster and (team.blocks <= PORTABLE_CLUSTER or at_once(team)), n - left)
    return (link, *resident_chain(batch, left, itemsize, tuning)) if left > 1 else (link,)


def column_slab(batch: int, n: int, columns: int, itemsize: int, tuning: Tuning) -> Slab | None:
    """The layout of the back-transformation in registers; None where GEMMs are faster."""
    few = batch * columns <= tuning.quick_slab_columns_per_sm * tuning.device.multiprocessors
    if few and n <= tuning.quick_slab_up_to:
        return Slab(32, max(4, _power_of_two(ceil_div(n, 32))), 1, 128)
    if n > tuning.full_slab_up_to[itemsize]:
        return None
    rows = 128 // itemsize
    lanes = max(2, _power_of_two(ceil_div(n, rows)))
    slab = Slab(lanes, rows * 3 // 4 if 4 * n <= 3 * lanes * rows else rows, 4, 32)
    return slab._replace(threads=min(128, _power_of_two(ceil_div(columns, slab.width)) * 32))


def sweep_leg(positions: int, blocks_per_pass: int, tuning: Tuning) -> int:
    """Positions between a pass's reports: few enough for overlapping passes to fill the card."""
    wanted = tuning.sweep_blocks_per_sm * tuning.device.multiprocessors
    return _power_of_two(ceil_div(positions * blocks_per_pass, wanted))


def leaf_group(leaves: int, leaf: int, tuning: Tuning) -> Group:
    if leaf > LARGEST_CUDA_LEAF:
        raise ValueError(
            f"the CUDA stages take leaves of at most {LARGEST_CUDA_LEAF} rows, got {leaf}"
        )
    size = 16 if leaf <= 16 else 32
    few = leaves <= tuning.few_leaves_per_sm * tuning.device.multiprocessors
    return Group(size, size if few else size * size // 64)


def merge_group(merges: int, size: int, tuning: Tuning) -> Group | None:
    """The layout of a merge in one block; None where it is better spread over several."""
    few = merges <= tuning.few_merges_per_sm * tuning.device.multiprocessors
    if size > (tuning.few_fused_up_to if few else tuning.many_fused_up_to):
        return None
    return Group(max(32, _power_of_two(size)), 4 if few else 1)


def lanes_per_root(roots: int, tuning: Tuning) -> int:
    each = roots / tuning.device.multiprocessors
    return next((lanes for lanes, most in tuning.roots_per_sm.items() if each <= most), 1)


def _first_that_holds(n: int, table: Mapping[int, int]) -> tuple[int, int] | None:
    return next((row for row in table.items() if n <= row[0]), None)


def _power_of_two(at_least: int) -> int:
    return 1 << (at_least - 1).bit_length()
