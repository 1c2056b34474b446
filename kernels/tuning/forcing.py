"""Changes to a `Tuning` that send small matrices down the routes of other shapes and cards.

The search, the soak, the sanitizer and the tests reach every kernel by these.
"""

from dataclasses import replace
from typing import TypeVar

from stedc.gpu.device import Device
from stedc.kernels.tuning.tuning import ByItemsize, Tiles, Tuning
from stedc.tree.multipole import Expansion

T = TypeVar("T")

ANY = 1 << 30
SM_75 = Device("T4", 75, 40, shared_bytes=64 << 10, largest_cluster=1, float64_ratio=32)
SM_80 = Device("A100", 80, 108, shared_bytes=163 << 10, largest_cluster=1)
SM_86 = Device("A10", 86, 72, shared_bytes=99 << 10, largest_cluster=1, float64_ratio=64)


def everywhere(value: T) -> ByItemsize[T]:
    return dict.fromkeys((4, 8, 16), value)


def in_warps(tuning: Tuning) -> Tuning:
    """In the layouts of many matrices."""
    own = replace(tuning, block_matrices_per_sm=everywhere({}), climbed_matrices_per_sm=ANY)
    return replace(own, quick_warps_per_sm=0)


def in_blocks(tuning: Tuning) -> Tuning:
    return replace(tuning, block_matrices_per_sm=everywhere({64: ANY}))


def in_stages(tuning: Tuning) -> Tuning:
    """No solver of one launch."""
    return replace(in_warps(tuning), warp_lanes=everywhere({}), svd_rows=everywhere(0))


def climbed(tuning: Tuning) -> Tuning:
    """A block takes each matrix from its leaves to its eigenvectors, if it has a layout."""
    return replace(in_stages(tuning), climbed_matrices_per_sm=0)


def as_full_batch(tuning: Tuning) -> Tuning:
    """The layouts of a batch that fills the card."""
    return replace(
        in_warps(tuning),
        planned_batch=ANY,
        climbed_matrices_per_sm=0,
        quick_slab_columns_per_sm=0,
        formed_columns_per_sm=0,
        few_leaves_per_sm=0,
        few_merges_per_sm=0,
        roots_per_sm={},
        reflector_tiles=_only(0, tuning.reflector_tiles),
        merge_tiles=_only(0, tuning.merge_tiles),
        split_work_per_sm=0,
    )


def on_tiles(tuning: Tuning) -> Tuning:
    """The tree and the back-transformation multiply on their narrowest tiles, at any order."""
    return replace(
        in_stages(tuning),
        quick_slab_up_to=0,
        held_slabs={},
        tree_last_from=everywhere(ANY),
        tiles_from=everywhere(0),
        skipping_from=0,
        reflector_tiles=_only(-1, tuning.reflector_tiles),
        merge_tiles=_only(-1, tuning.merge_tiles),
    )


def fast_merges(tuning: Tuning, expansion: Expansion | None = None) -> Tuning:
    """By default with boxes so small that a merge of 80 rows has far ones of two sizes."""
    own = {size: expansion or x._replace(box=8) for size, x in tuning.expansions.items()}
    return replace(
        on_tiles(tuning), fast_merges_from=everywhere(0), expansions=own, moments_in_turn_from=0
    )


def _only(index: int, tiles: ByItemsize[Tiles]) -> ByItemsize[Tiles]:
    return {size: {list(own)[index]: 0} if own else {} for size, own in tiles.items()}


def staged_merges(tuning: Tuning) -> Tuning:
    return replace(in_stages(tuning), few_fused_up_to=0, many_fused_up_to=0)


def blocked_reflectors(tuning: Tuning) -> Tuning:
    none = everywhere(0)
    blocked = replace(in_stages(tuning), quick_slab_up_to=0, full_slab_up_to=none, tiles_up_to=none)
    return replace(blocked, held_slabs={}, forks_from=0)


def single_reflectors(tuning: Tuning) -> Tuning:
    """Small matrices are transformed back one reflector at a time, however many there are."""
    return replace(in_stages(tuning), held_slabs={})


def held_slabs(tuning: Tuning) -> Tuning:
    """Z stays in the tensor cores' accumulators, if its dtype and its order have a layout."""
    return replace(in_stages(tuning), quick_slab_columns_per_sm=0, formed_columns_per_sm=0)


def formed_q(tuning: Tuning) -> Tuning:
    return replace(in_stages(tuning), formed_from=0, formed_columns_per_sm=ANY)


def panels(tuning: Tuning) -> Tuning:
    """Only the last 32 columns are reduced in registers."""
    smallest = {size: dict(list(teams.items())[:1]) for size, teams in tuning.teams.items()}
    return replace(in_stages(tuning), teams=smallest)


def two_stages(tuning: Tuning) -> Tuning:
    never = everywhere({1: 0})
    return replace(in_stages(tuning), one_stage_up_to=never, one_stage_svd_up_to=never)


def split_products(tuning: Tuning) -> Tuning:
    """Two stages as at large orders: on padded rows and our own tiles, with float16 halves."""
    always = everywhere(0)
    own = replace(tuning, trailing_product_from=always, trailing_update_from=always)
    return replace(two_stages(own), split_work_per_sm=0, padded_from=always, gram_panels_from=0)


def tree_last(tuning: Tuning) -> Tuning:
    """With fast merges from 40 rows on, and a reduction or a chase that halts on its way."""
    own = replace(fast_merges(tuning), tree_last_from=everywhere(0), tree_last_columns_per_sm=ANY)
    own = replace(own, planned_batch=ANY)  # for a chain of several links
    own = replace(own, forked_columns=64, chase_shares=everywhere({ANY: (0.5,)}))
    return replace(own, formed_blocks_up_to=39, padded_from=everywhere(0))


def tree_last_after_chase(tuning: Tuning) -> Tuning:
    return split_products(tree_last(tuning))


def within(tuning: Tuning, card: Device) -> Tuning:
    """Use no more of the device than `card` has."""
    return replace(tuning, card=tuning.device.within(card))


def without_clusters(tuning: Tuning) -> Tuning:
    return within(tuning, SM_80)


def short_dataflow(tuning: Tuning) -> Tuning:
    """A pencil above order 64 takes GEMMs between its launches of tiles."""
    return replace(
        tuning,
        dataflow_tiles_per_sm=0,
        fewest_dataflow_rows=everywhere(64),
        factored_at_once_up_to=0,
    )
