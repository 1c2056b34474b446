"""Changes to a `Tuning` that send small matrices down the routes of other shapes and cards.

The search, the soak, the sanitizer and the tests reach every kernel by these.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from stedc.kernels.launch.device import Device
from stedc.kernels.tuning.tuning import ByItemsize, Tuning

T = TypeVar("T")
Change = Callable[[Tuning], Tuning]

ANY = 1 << 30
SM_80 = Device("A100", multiprocessors=108, shared_bytes=163 << 10, largest_cluster=1)
SM_86 = Device("A10", multiprocessors=72, shared_bytes=99 << 10, largest_cluster=1)


def everywhere(value: T) -> ByItemsize[T]:
    return dict.fromkeys((4, 8, 16), value)


def in_warps(tuning: Tuning) -> Tuning:
    """In the layouts of many matrices."""
    return replace(tuning, block_matrices_per_sm=everywhere({}), quick_warps_per_sm=0)


def in_blocks(tuning: Tuning) -> Tuning:
    return replace(tuning, block_matrices_per_sm=everywhere({64: ANY}))


def in_stages(tuning: Tuning) -> Tuning:
    """No solver of one launch."""
    return replace(in_warps(tuning), warp_lanes=everywhere({}))


def as_full_batch(tuning: Tuning) -> Tuning:
    """The layouts of a batch that fills the card."""
    return replace(
        in_warps(tuning),
        quick_teams=everywhere(()),
        quick_slab_columns_per_sm=0,
        few_leaves_per_sm=0,
        few_merges_per_sm=0,
        roots_per_sm={},
    )


def staged_merges(tuning: Tuning) -> Tuning:
    return replace(in_stages(tuning), few_fused_up_to=0, many_fused_up_to=0)


def blocked_reflectors(tuning: Tuning) -> Tuning:
    return replace(in_stages(tuning), quick_slab_up_to=0, full_slab_up_to=everywhere(0))


def panels(tuning: Tuning) -> Tuning:
    """Only the last 32 columns are reduced in registers."""
    smallest = {itemsize: teams[:1] for itemsize, teams in tuning.full_teams.items()}
    return replace(in_stages(tuning), full_teams=smallest)


def two_stages(tuning: Tuning) -> Tuning:
    return replace(in_stages(tuning), one_stage_up_to=everywhere(0))


def within(tuning: Tuning, card: Device) -> Tuning:
    """Use no more of the device than `card` has."""
    own = tuning.device
    limited = own._replace(
        multiprocessors=min(own.multiprocessors, card.multiprocessors),
        shared_bytes=min(own.shared_bytes, card.shared_bytes),
        largest_cluster=min(own.largest_cluster, card.largest_cluster),
    )
    return replace(tuning, card=limited)


def without_clusters(tuning: Tuning) -> Tuning:
    return within(tuning, SM_80)
