"""All stages of a level of small merges in one launch, a block to a merge, and then a product."""

from stedc.gpu.operations import Kernel, ceil_div
from stedc.kernels.launch import queue
from stedc.kernels.shapes import Merges
from stedc.kernels.tree.combine import combine
from stedc.kernels.tree.deflate import deflate
from stedc.kernels.tree.order import order_poles
from stedc.kernels.tree.products import Survivors, list_survivors, multiply_survivors, new_survivors
from stedc.kernels.tree.records import merge_options
from stedc.kernels.tree.secular import solve_secular
from stedc.kernels.tree.weights import recompute_weights
from stedc.kernels.tuning import routes
from stedc.kernels.tuning.layouts import Tile
from stedc.kernels.tuning.tuning import Tuning
from stedc.records import Array, Merge, Spectrum, Torn
from stedc.stages import Merged, contracts
from stedc.tree.options import Options

FILE = "tree/level.cu"


def merge_in_blocks(
    halves: Spectrum, torn: Torn, v: Array | None, n: int, *, tuning: Tuning, options: Options
) -> Merged | None:
    merges, size, dtype = len(halves.w) // 2, 2 * halves.w.shape[1], halves.w.dtype
    group = routes.merge_group(merges, size, dtype.itemsize, tuning)
    is_root = merges == len(torn.info)
    tile = None if v is None else routes.merge_tile(merges, size, dtype, tuning)
    if group is None:
        return _merge_root(halves, torn, v, n, tile, tuning, options) if is_root and tile else None
    spectrum = queue.allocate(contracts.spectrum(halves.w, merges, size))
    u = None if v is None or tile else queue.empty((2 * merges, size // 2, size), dtype)
    lists = (
        new_survivors(merges, size, dtype) if tile else Survivors(*[None] * len(Survivors._fields))
    )
    shared = Merges.level_bytes(dtype.itemsize, group.size)
    kernel = Kernel(FILE, "merge_in_block", (dtype, *group, tile is not None, shared))
    threads = 32 * ceil_div(size * group.lanes, 32)
    tears = torn, torn.e.shape[1]
    arguments = size, halves, *tears, merge_options(options, dtype), is_root, spectrum, u, lists
    queue.launch(kernel, merges, threads, *arguments, shared=shared)
    if v is None:
        return spectrum, None
    if tile:
        return spectrum, multiply_survivors(lists, v, tile, n if is_root else size)
    merged = queue.empty((merges, size, size), dtype)
    queue.gemm(v, u, merged.reshape(2 * merges, size // 2, size))
    return spectrum, merged


def _merge_root(
    halves: Spectrum, torn: Torn, v: Array, n: int, tile: Tile, tuning: Tuning, options: Options
) -> Merged:
    """The stages one by one, but with vectors that `finish` need not orient."""
    update = order_poles(halves, torn)
    deflation = deflate(update, options.deflation_tolerance, tuning=tuning)
    roots = solve_secular(deflation.equation, options.max_iterations, tuning=tuning)
    weights = recompute_weights(deflation.equation, roots, tuning=tuning)
    spectrum, columns = combine(halves, deflation, roots, weights, tuning=tuning)
    lists = list_survivors(Merge(update, deflation, roots, weights, columns), spectrum.ends)
    return spectrum, multiply_survivors(lists, v, tile, n)
