"""The timed thresholds and costs that choose among the kernels, as one value."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeAlias, TypeVar

from stedc.gpu import runtime
from stedc.gpu.device import Device
from stedc.kernels.tuning.layouts import AnyTeam, Climber, ColumnTimes, HeldSlab, SplitSlab, Tile
from stedc.tree.multipole import Expansion

T = TypeVar("T")
ByItemsize: TypeAlias = Mapping[int, T]  # by the bytes of one entry: 4, 8 or 16
Tiles: TypeAlias = Mapping[Tile, float]  # widest first, each with the fewest blocks per SM that pay


@dataclass(frozen=True, eq=False)
class Tuning:
    """The numbers that `routes.py` decides by. `dataclasses.replace` forces another route.

    A table from sizes to choices ascends, and the first size that holds the problem counts. A count
    "per SM" is for each multiprocessor of the card.
    """

    label: str  # where the numbers come from

    # The one-launch solvers.
    warp_lanes: ByItemsize[Mapping[int, int]]  # lanes to a matrix, by order
    quick_warp_lanes: Mapping[int, int]  # more lanes, for a few matrices
    quick_warps_per_sm: int  # how many warps of those are a few
    block_matrices_per_sm: ByItemsize[Mapping[int, int]]  # up to which a block each wins, by order
    svd_rows: ByItemsize[int]  # of a small SVD, the most that a lane holds: 0, 4, 8, 16 or 32

    # The reduction.
    one_stage_up_to: ByItemsize[Mapping[int, int]]  # the order, by the fewest matrices it is for
    teams: ByItemsize[Mapping[AnyTeam, ColumnTimes]]  # of the resident reduction, narrowest first
    bidiagonal_teams: ByItemsize[Mapping[AnyTeam, ColumnTimes]]  # likewise, for an SVD
    one_stage_svd_up_to: ByItemsize[Mapping[int, int]]  # as `one_stage_up_to`, while it is resident
    grid_delay: float  # microseconds more for a column, where a team could be a cluster and is not
    handover_columns: int  # that take as long as a team needs to load and store its matrix
    launch_microseconds: float  # to start a team
    float32_rate: float  # a multiprocessor's multiply-adds in a microsecond
    cluster_share: float  # of the multiprocessors, which clusters can fill
    band_panel_runs: ByItemsize[tuple[int, ...]]  # a block's columns of a band's panel, ascending
    band_panel_blocks: int  # beyond which the next of those is faster
    gram_panels_from: int  # the columns from which a panel is factored from its Gram matrix
    trailing_product_from: ByItemsize[int]  # the order from which our tiles multiply by a panel
    trailing_update_from: ByItemsize[int]  # and update the matrix; a batch counts by its entries
    tile_overhead: int  # terms that take as long as starting a tile, storing it and adding it up
    held_panels: int  # whose updates of the matrix share a GEMM

    # The back-transformation.
    quick_slab_up_to: int  # the order up to which a few columns are reflected in registers
    quick_slab_columns_per_sm: int  # how many are a few
    formed_from: int  # the order from which a few matrices form Q in that way, beside the tree
    formed_columns_per_sm: int  # how many of its columns are a few
    full_slab_up_to: ByItemsize[int]  # the order up to which any number are
    # By dtype.char, the layouts that hold Z on the tensor cores, from the lowest to the tallest.
    held_slabs: Mapping[str, tuple[HeldSlab | SplitSlab, ...]]
    # The order from which they are used. Below four chunks, their T would cost accuracy.
    held_slabs_from: ByItemsize[int]
    reflector_tiles: ByItemsize[Tiles]  # by the bytes of a real; without any, cuBLAS multiplies
    tiles_from: ByItemsize[int]  # the order from which they beat the registers
    tiles_up_to: ByItemsize[int]  # and, by the bytes of a real, up to which they beat cuBLAS
    reflector_block: int  # reflectors that share a GEMM, after one stage
    band_reflector_block: int  # and after two
    double_block_from: ByItemsize[int]  # the order from which twice as many of those do
    forks_from: int  # the order from which their T are formed beside the tree or the sweeps
    forked_blocks_per_sm: int  # of such T on the tensor cores: more would only delay the tree
    sweep_blocks_per_sm: int  # that should be able to run while the chase's passes overlap

    # The tree.
    few_leaves_per_sm: int  # up to which a leaf gets a lane for each row
    climbers: Mapping[str, tuple[Climber, ...]]  # by dtype.char, blocks that climb a whole tree
    climbed_matrices_per_sm: int  # from which such blocks finish the matrices that fit them
    few_merges_per_sm: int  # up to which a fused merge gets four lanes for each root
    few_fused_up_to: int  # the size up to which a few merges are fused
    many_fused_up_to: int  # the largest merge that is fused when the batch fills the card
    roots_per_sm: Mapping[int, int]  # by lanes to a root, descending; more roots get one lane
    warp_per_root_from: int  # the size from which any number of roots get a warp each
    merge_tiles: ByItemsize[Tiles]  # without any, cuBLAS multiplies by all of U
    skipping_from: int  # the size from which a merge takes those tiles
    fast_merges_from: ByItemsize[int]  # and from which they multiply by a multipole method
    expansions: ByItemsize[Expansion]  # the numbers of that method
    moments_in_turn_from: int  # the order from which half of a level's moments exist at a time
    whole_update_up_to: int  # the size beyond which a merge's U is formed in strips
    update_strip: int  # columns of such a strip
    select_strip: int  # the fewest columns of a strip for a subset

    # Large matrices, whose tree is applied last.
    tree_last_from: ByItemsize[int]  # the order from which it is
    tree_last_columns_per_sm: int  # of all matrices: more take it only after two stages
    forked_columns: int  # the last of one stage, which are reduced while Q is formed
    formed_blocks_up_to: int  # the size of the tree's blocks whose eigenvectors are formed
    # By the columns per SM of all matrices, the shares of its sweeps after which the chase halts.
    chase_shares: ByItemsize[Mapping[int, tuple[float, ...]]]
    row_strips: int  # in which the tree is applied, so that its temporaries stay small

    # Calls that wait for the GPU.
    pausing_from: int  # the order from which a window can be quicker with a pause than solved whole
    pausing_work: float  # and batch × n³, from which it is
    long_from: int  # the order from which bisection finds a few pairs sooner than the tree
    rows_per_pair: int  # with fewer rows for each wanted pair, it does not
    staged_from: int  # bytes, from which a host array is quicker checked for NaN on the GPU
    part_bytes: int  # the least of a host's batch that is worth the time to start another part
    part_matrices: int  # the fewest of a part, which keep the card busy
    most_parts: int
    shifts_per_sm: int  # whose Sturm counts take hardly longer than one

    # Pencils and definite systems.
    dataflow_tiles_per_sm: int  # of one launch, beyond which GEMMs between smaller ones are faster
    fewest_dataflow_rows: ByItemsize[int]  # of one launch even so: a multiple of 64
    dataflow_row_per_sm: int  # tiles in one row of all matrices that are worked on together
    lone_columns: int  # the most right-hand sides that are solved for one by one
    factored_at_once_up_to: int  # the largest single matrix whose factor takes one launch

    scan_blocks_per_sm: int  # of a pass over the input
    one_block_scans_up_to: int  # the order up to which one block sorts or checks a whole matrix
    prepared_up_to: int  # the order up to which one block scales and sorts a matrix
    split_work_per_sm: float  # the multiply-adds from which a lone product takes float16 halves
    padded_from: ByItemsize[int]  # by the bytes of a real, the order from which padding pays
    padding_bytes_per_sm: int  # the largest such copy: a small share of any card's memory
    side_by_side_bytes: int  # the most that the runs of one long product take, to run as a batch

    card: Device | None = None  # plan for this card, in place of the current one
    planned_batch: int | None = None  # chain the teams for this batch, in place of the real one

    @property
    def device(self) -> Device:
        return self.card or runtime().device()
