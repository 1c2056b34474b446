"""Which kernels serve a problem, from its shape, its bytes per entry and a `Tuning` alone.

Most choices have two forms. A batch that fills the card gets the layout that does the least work,
and a smaller one gets the layout with the shortest wait.
"""

from collections.abc import Mapping
from itertools import pairwise
from typing import TypeVar

import numpy as np

from stedc.arrays import real_dtype
from stedc.constants import MAX_BANDWIDTH, SMALL_SVD_UP_TO
from stedc.gpu.operations import ceil_div
from stedc.kernels.shapes import Definite, Merges, Products
from stedc.kernels.tuning import chains
from stedc.kernels.tuning.layouts import (
    Climber,
    ColumnGroup,
    Group,
    HeldSlab,
    MergeTile,
    Slab,
    SplitSlab,
    Tile,
    TriangleTeam,
)
from stedc.kernels.tuning.tuning import Tiles, Tuning
from stedc.tree.options import LARGEST_CUDA_LEAF
from stedc.tree.tear import tree_shape

T = TypeVar("T")

TILES_FROM_CAPABILITY = 80  # for their tensor instructions
LINE_BYTES = 128  # of the caches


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


def svd_group(m: int, n: int, itemsize: int, tuning: Tuning) -> ColumnGroup | None:
    """The fewest lanes that hold a tall matrix, or None if a warp cannot."""
    padded = max(4, 1 << (m - 1).bit_length())
    if n > SMALL_SVD_UP_TO or not (rows := min(padded, tuning.svd_rows[itemsize])):
        return None
    group = ColumnGroup(ceil_div(n, 2), padded // rows, rows)
    return group if group.groups else None


def preparing_threads(batch: int, n: int, shared: int, tuning: Tuning) -> int:
    """Of a block that scales and sorts a whole matrix in so many bytes; 0 if none does."""
    device, width = tuning.device, 32 * ceil_div(n, 32)
    if n > tuning.prepared_up_to or shared > device.shared_bytes:
        return 0
    sharing = min(device.shared_bytes // shared, ceil_div(batch, device.multiprocessors))
    return width * max(1, min(n // 16, 1024 // sharing // width * 2, 1024 // width))


def takes_two_stages(
    batch: int, n: int, itemsize: int, tuning: Tuning, bandwidth: int | None = None
) -> bool:
    """One stage fills the card with one large matrix, where two stages run several side by side.

    A `bandwidth` that the user has asked for decides.
    """
    if bandwidth is not None:
        return n > bandwidth > 1
    return n > _one_stage_limit(batch, tuning.one_stage_up_to[itemsize])


def reads_one_triangle(
    batch: int, n: int, dtype: np.dtype, tuning: Tuning, bandwidth: int | None
) -> bool:
    """Whether the reduction starts with a team that holds only the lower triangle."""
    if n > chains.largest_resident(dtype.itemsize, tuning):
        return False
    if takes_two_stages(batch, n, dtype.itemsize, tuning, bandwidth):
        return False
    return isinstance(chains.resident_chain(batch, n, dtype, tuning)[0].team, TriangleTeam)


def svd_takes_two_stages(batch: int, n: int, itemsize: int, tuning: Tuning) -> bool:
    """The same for the reduction to bidiagonal form, whose one stage needs a resident matrix."""
    resident = chains.largest_bidiagonal(itemsize, tuning)
    return n > min(resident, _one_stage_limit(batch, tuning.one_stage_svd_up_to[itemsize]))


def _one_stage_limit(batch: int, orders: Mapping[int, int]) -> int:
    return max(min(x for fewest, x in orders.items() if batch >= fewest), MAX_BANDWIDTH)


def forming_slab(batch: int, n: int, tuning: Tuning) -> Slab | None:
    """The layout in which Q is formed beside the tree, for more work and a shorter wait, if any."""
    few = batch * n <= tuning.formed_columns_per_sm * tuning.device.multiprocessors
    return _quick_slab(n) if few and tuning.formed_from <= n <= tuning.quick_slab_up_to else None


def _quick_slab(n: int) -> Slab:
    return Slab(32, max(4, _power_of_two(ceil_div(n, 32))), 1, 128)


def _are_few(batch: int, n: int, columns: int, tuning: Tuning) -> bool:
    few = batch * columns <= tuning.quick_slab_columns_per_sm * tuning.device.multiprocessors
    return few and n <= tuning.quick_slab_up_to


def held_slab(
    batch: int, n: int, columns: int, dtype: np.dtype, tuning: Tuning
) -> HeldSlab | SplitSlab | None:
    """The layout of the back-transformation in the tensor cores' accumulators, if that pays."""
    if n < tuning.held_slabs_from[dtype.itemsize] or not has_tiles(tuning):
        return None
    slab = next((x for x in tuning.held_slabs.get(dtype.char, ()) if n <= x.height), None)
    fits = slab and slab.shared_bytes(dtype.itemsize) <= tuning.device.shared_bytes
    return slab if fits and not _are_few(batch, n, columns, tuning) else None


def column_slab(batch: int, n: int, columns: int, dtype: np.dtype, tuning: Tuning) -> Slab | None:
    """The layout of the back-transformation in registers; None where products are faster."""
    if _are_few(batch, n, columns, tuning):
        return _quick_slab(n)
    itemsize = dtype.itemsize
    tiled = n >= tuning.tiles_from[itemsize] and reflector_tile(batch, n, columns, dtype, tuning)
    if tiled or n > tuning.full_slab_up_to[itemsize]:
        return None
    rows = 128 // itemsize
    lanes = max(2, _power_of_two(ceil_div(n, rows)))
    slab = Slab(lanes, rows * 3 // 4 if 4 * n <= 3 * lanes * rows else rows, 4, 32)
    return slab._replace(threads=min(128, _power_of_two(ceil_div(columns, slab.width)) * 32))


def splits_product(shape: tuple[int, ...], terms: int, dtype: np.dtype, tuning: Tuning) -> bool:
    """Whether a product with a result of that shape is formed from float16 halves."""
    batch, rows, columns = shape
    shortest, work = min(rows, columns, terms), batch * rows * columns * terms
    pays = work >= tuning.split_work_per_sm * tuning.device.multiprocessors
    return dtype.char in "fF" and has_tiles(tuning) and pays and shortest >= Tile.rows(dtype)


def reflector_tile(
    batch: int, n: int, columns: int, dtype: np.dtype, tuning: Tuning
) -> Tile | None:
    """The layout of the back-transformation on the tensor cores; None where cuBLAS multiplies."""
    factors = Products.factor_bytes(dtype.itemsize, Tile.rows(dtype))
    real_bytes = real_dtype(dtype).itemsize
    if n > tuning.tiles_up_to[real_bytes] or factors > tuning.device.shared_bytes:
        return None
    return _widest_tile(batch, columns, tuning.reflector_tiles[real_bytes], tuning)


def reflector_block(n: int, bandwidth: int, itemsize: int, tuning: Tuning) -> int:
    """Reflectors that share a GEMM. More of them save passes over Z, and multiply more zeros."""
    if bandwidth <= 1:
        return tuning.reflector_block
    return tuning.band_reflector_block * (1 + (n >= tuning.double_block_from[itemsize]))


def padded_length(batch: int, n: int, length: int, dtype: np.dtype, tuning: Tuning) -> int:
    """Of n rows of that length, if they are not whole 16-byte vectors and a copy of them pays."""
    size, line = dtype.itemsize, LINE_BYTES // dtype.itemsize
    spare = tuning.padding_bytes_per_sm * tuning.device.multiprocessors
    least = tuning.padded_from[real_dtype(dtype).itemsize]
    pays = min(n, length) >= least and batch * n * length * size <= spare
    return line * ceil_div(length, line) if length * size % 16 and pays else length


def merge_tile(merges: int, size: int, dtype: np.dtype, tuning: Tuning) -> MergeTile | None:
    """The layout of a product that skips what has deflated; None where cuBLAS multiplies all."""
    if size < tuning.skipping_from or size % 8:
        return None
    bands = 2 * merges * ceil_div(size // 2, Tile.rows(dtype))
    tile = _widest_tile(bands, size, tuning.merge_tiles[dtype.itemsize], tuning)
    if tile is None or size < tuning.fast_merges_from[dtype.itemsize]:
        return tile and MergeTile(tile)
    turns = 2 if merges * size * size >= tuning.moments_in_turn_from**2 else 1
    return MergeTile(tile, tuning.expansions[dtype.itemsize], turns)


def formed_block(batch: int, n: int, leaf_size: int, dtype: np.dtype, tuning: Tuning) -> int | None:
    """Rows of the tree's largest formed blocks if it is applied last, and otherwise None."""
    (leaves, block), order = tree_shape(n, leaf_size), padded_length(batch, n, n, dtype, tuning)
    while (2 * block <= tuning.formed_blocks_up_to or block % 4) and leaves > 2:
        leaves, block = leaves // 2, 2 * block
    has_merge_tiles = has_tiles(tuning) and tuning.merge_tiles[real_dtype(dtype).itemsize]
    whole_vectors = block % 4 == 0 and order * dtype.itemsize % 16 == 0
    few = batch * n <= tuning.tree_last_columns_per_sm * tuning.device.multiprocessors
    pays = n >= tuning.tree_last_from[dtype.itemsize] and leaves > 1
    pays &= few or takes_two_stages(batch, n, dtype.itemsize, tuning)
    return block if pays and has_merge_tiles and whole_vectors else None


def chase_parts(batch: int, n: int, itemsize: int, tuning: Tuning) -> list[range]:
    """The sweeps of each launch of the chase. The reflectors of one are applied beside the next."""
    each = ceil_div(batch * n, tuning.device.multiprocessors)
    _, shares = _first_that_holds(each, tuning.chase_shares[itemsize]) or (0, ())
    step = max(4, _power_of_two(n) // 32)  # whole vectors and, in a large matrix, whole passes
    halts = {int(share * n) // step * step for share in shares}
    return [range(*x) for x in pairwise(sorted({0, n - 1} | halts))]


def whole_rows_tile(dtype: np.dtype, tuning: Tuning) -> MergeTile:
    """The layout of a merge that is applied to the rows of a matrix, which fill the card."""
    return MergeTile(
        next(iter(tuning.merge_tiles[dtype.itemsize])), tuning.expansions[dtype.itemsize]
    )


def _widest_tile(bands: int, columns: int, tiles: Tiles, tuning: Tuning) -> Tile | None:
    if not has_tiles(tuning):
        return None
    for tile, fewest in tiles.items():
        if bands * ceil_div(columns, tile.columns) >= fewest * tuning.device.multiprocessors:
            return tile
    return None


def panel_run(batch: int, columns: int, itemsize: int, tuning: Tuning) -> int:
    """Columns of a band's panel to a block. Every block reads the sums of all the others."""
    *narrower, widest = tuning.band_panel_runs[itemsize]
    most = min(tuning.band_panel_blocks, tuning.device.multiprocessors // batch)
    return next((run for run in narrower if columns <= most * run), widest)


def tiles_product(batch: int, n: int, dtype: np.dtype, tuning: Tuning) -> bool:
    """Whether our own tiles, and not cuBLAS, multiply a band's trailing matrices by a panel."""
    return has_tiles(tuning) and batch * n * n >= tuning.trailing_product_from[dtype.itemsize] ** 2


def tiles_update(batch: int, n: int, dtype: np.dtype, tuning: Tuning) -> bool:
    """Whether they update those matrices."""
    return has_tiles(tuning) and batch * n * n >= tuning.trailing_update_from[dtype.itemsize] ** 2


def has_tiles(tuning: Tuning) -> bool:
    return tuning.device.capability >= TILES_FROM_CAPABILITY


def part_length(tiles: int, terms: int, sharing: int, part_bytes: int, tuning: Tuning) -> int:
    """Terms to a block, where a product of so few tiles is cut into parts to fill whole waves."""
    room = sharing * tuning.device.multiprocessors

    def cost(length: int) -> int:
        return ceil_div(tiles * ceil_div(terms, length), room) * (length + tuning.tile_overhead)

    counts = range(1, 1 + max(1, min(16, tuning.side_by_side_bytes // part_bytes)))
    return min((64 * ceil_div(terms, 64 * count) for count in counts), key=cost)


def side_by_side(tiles: int, terms: int, part_bytes: int, tuning: Tuning) -> int:
    """The same as a count of equal parts, for a product from float16 halves."""
    return ceil_div(terms, part_length(tiles, terms, 2, part_bytes, tuning))


def waves(batch: int, blocks: int, room: int) -> list[slice]:
    """The matrices of each launch, where the `blocks` of a matrix wait for each other."""
    count = ceil_div(batch, room // blocks) if blocks > 1 else 1
    return [slice(i * batch // count, (i + 1) * batch // count) for i in range(count)]


def report_interval(positions: int, blocks_per_pass: int, tuning: Tuning) -> int:
    """Positions between a pass's reports: few enough for overlapping passes to fill the card."""
    wanted = tuning.sweep_blocks_per_sm * tuning.device.multiprocessors
    return _power_of_two(ceil_div(positions * blocks_per_pass, wanted))


def dataflow_rows(batch: int, columns: int, itemsize: int, tuning: Tuning) -> int:
    """The most rows of a factorisation or a triangular solve that one launch of tiles takes."""
    in_a_row = batch * ceil_div(columns, Definite.TILE_SIDE)
    rows = tuning.dataflow_tiles_per_sm * tuning.device.multiprocessors // in_a_row
    most = Definite.TILE_SIDE * (_power_of_two(rows + 1) // 2)
    return max(tuning.fewest_dataflow_rows[itemsize], most)


def factored_rows(batch: int, n: int, itemsize: int, tuning: Tuning) -> int:
    """The same for a factorisation. For one matrix, the card would idle between the launches."""
    is_whole = batch == 1 and n <= tuning.factored_at_once_up_to
    return n if is_whole else dataflow_rows(batch, n, itemsize, tuning)


def dataflow_group(batch: int, rows: int, columns: int, tuning: Tuning) -> int:
    """Matrices of that many tiles that are worked on together. Few rows stay in L2 in any case."""
    groups = ceil_div(batch * columns, tuning.dataflow_row_per_sm * tuning.device.multiprocessors)
    return batch if rows <= 2 else ceil_div(batch, groups)


def leaf_group(leaves: int, leaf: int, tuning: Tuning) -> Group:
    if leaf > LARGEST_CUDA_LEAF:
        raise ValueError(
            f"the CUDA stages take leaves of at most {LARGEST_CUDA_LEAF} rows, got {leaf}"
        )
    size = 16 if leaf <= 16 else 32
    few = leaves <= tuning.few_leaves_per_sm * tuning.device.multiprocessors
    return Group(size, size if few else size * size // 64)


def climber(batch: int, n: int, leaf_size: int, dtype: np.dtype, tuning: Tuning) -> Climber | None:
    """The layout in which a block takes a matrix from its leaves to its eigenvectors, if any."""
    (leaves, leaf), device = tree_shape(n, leaf_size), tuning.device
    if batch < tuning.climbed_matrices_per_sm * device.multiprocessors:
        return None
    for layout in tuning.climbers.get(dtype.char, ()):
        fits = layout.shared_bytes(dtype) <= device.shared_bytes
        if fits and layout.leaves == leaves and leaf <= layout.leaf:
            return layout
    return None


def merge_group(merges: int, size: int, itemsize: int, tuning: Tuning) -> Group | None:
    """The layout of a merge in one block; None where it is better spread over several."""
    few = merges <= tuning.few_merges_per_sm * tuning.device.multiprocessors
    if size > (tuning.few_fused_up_to if few else tuning.many_fused_up_to):
        return None
    group = Group(max(32, _power_of_two(size)), 4 if few else 1)
    shared = Merges.level_bytes(itemsize, group.size)
    return group if shared <= tuning.device.shared_bytes else None


def lanes_per_root(merges: int, size: int, tuning: Tuning) -> int:
    if size >= tuning.warp_per_root_from:
        return 32
    each = merges * size / tuning.device.multiprocessors
    return next((lanes for lanes, most in tuning.roots_per_sm.items() if each <= most), 1)


def _first_that_holds(n: int, table: Mapping[int, T]) -> tuple[int, T] | None:
    return next((row for row in table.items() if n <= row[0]), None)


def _power_of_two(at_least: int) -> int:
    return 1 << (at_least - 1).bit_length()
