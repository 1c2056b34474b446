"""For each number of a `Tuning`: the values to try in its place, and the solves that show it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from math import ceil, isqrt
from typing import Any, Literal, NamedTuple

from stedc.kernels.tuning.tuning import Tuning
from stedc.small import QL_UP_TO

DTYPES = {4: "float32", 8: "float64", 16: "complex128"}  # by the bytes of an entry
FULL_BATCH_ENTRIES = 1 << 25


class Probe(NamedTuple):
    batch: int
    n: int
    dtype: str = "float64"
    subset: tuple[int, int] | None = None
    pencil: bool = False
    waiting: Literal["chain", "window", "host"] | None = None  # a call that waits has no graph
    svd: bool = False


class Knob(NamedTuple):
    path: tuple[Any, ...]  # a field, and the keys into it
    values: Sequence[Any]
    probes: Sequence[Probe]


def knobs(tuning: Tuning) -> Iterator[Knob]:
    for itemsize in DTYPES:
        yield from _of_one_dtype(tuning, itemsize)
    sms, large, huge = tuning.device.multiprocessors, [Probe(1, 6144)], [Probe(1, 8192)]
    for n, lanes in tuning.quick_warp_lanes.items():
        yield Knob(("quick_warp_lanes", n), _lanes_near(lanes), [Probe(1, n), Probe(sms, n)])
    for lanes, most in tuning.roots_per_sm.items():
        yield _limit(("roots_per_sm", lanes), most, lambda x: Probe(max(1, x * sms // 1024), 1024))

    def limit(field: str, probe: Callable[[int], Probe]) -> Knob:
        return _limit((field,), getattr(tuning, field), probe)

    def among(field: str, values: Iterable[Any], probes: list[Probe]) -> Knob:
        return Knob((field,), [x for x in values if x != getattr(tuning, field)], probes)

    yield limit("quick_warps_per_sm", lambda x: Probe(x * sms, 24))
    yield limit("quick_slab_columns_per_sm", lambda x: Probe(x * sms // 128, 128))
    yield limit("formed_from", lambda x: Probe(1, x))
    yield limit("formed_columns_per_sm", lambda x: Probe(x * sms // 400, 400))
    yield limit("prepared_up_to", lambda x: Probe(4 * sms, x, "float32"))
    yield limit("climbed_matrices_per_sm", lambda x: Probe(x * sms, 128, "float32"))
    for char, layouts in tuning.climbers.items():
        for one in layouts:
            others = tuple(x for x in layouts if x != one)
            yield Knob(("climbers", char), [others], [Probe(32 * sms, one.size, char)])
    for char, slabs in tuning.held_slabs.items():
        for slab in slabs:
            rest = tuple(x for x in slabs if x != slab)
            yield Knob(("held_slabs", char), [rest], [Probe(2 * sms, slab.height, char)])
    yield limit("few_leaves_per_sm", lambda x: Probe(x * sms // 8, 128))
    yield limit("few_merges_per_sm", lambda x: Probe(x * sms, 128))
    yield limit("whole_update_up_to", lambda x: Probe(1, x))
    yield limit("warp_per_root_from", lambda x: Probe(8, x))
    yield limit("padding_bytes_per_sm", lambda x: Probe(1, isqrt(x * sms // 8) | 1))
    yield limit("moments_in_turn_from", lambda x: Probe(1, x))
    yield limit("forks_from", lambda x: Probe(1, x))
    yield limit("forked_blocks_per_sm", lambda x: Probe(x * sms // 4, 512, "float32"))
    yield limit("skipping_from", lambda x: Probe(4 * sms, x // 8 * 8, "float32"))
    yield limit("split_work_per_sm", lambda x: Probe(1, isqrt(int(x * sms) // 128), "float32"))
    few = [Probe(1, 500), Probe(sms // 4, 300)]
    yield among("handover_columns", (5, 10, 20), few)
    yield among("launch_microseconds", (1, 2, 4), few)
    yield among("tile_overhead", (96, 192, 384), large)
    yield among("grid_delay", (0.5, 0.9, 1.5), [Probe(x * sms // 128, 1024) for x in (4, 8, 30)])
    yield among("quick_slab_up_to", (128, 256, 512), [Probe(1, 256), Probe(1, 512)])
    yield among("few_fused_up_to", (64, 128, 256), [Probe(1, 128), Probe(1, 256)])
    yield among("many_fused_up_to", (128, 256, 512), [Probe(4 * sms, 256), Probe(4 * sms, 512)])
    yield among("cluster_share", (0.75, 0.875, 1), [Probe(x * sms // 128, 512) for x in (6, 7, 8)])
    yield among("reflector_block", (64, 128, 256), [Probe(1, 2048), Probe(64, 512, "float32")])
    yield among("band_reflector_block", (128, 256), huge)
    yield among("band_panel_blocks", (16, 32, 64), large)
    yield among("gram_panels_from", (513, 1025, 2049), [Probe(1, 4096), Probe(8, 2048)])
    yield among("forked_columns", (512, 1024, 1536), [Probe(1, 3072), Probe(1, 4096, "float32")])
    yield among("formed_blocks_up_to", (512, 1024), large)
    yield among("row_strips", (3, 4), huge)
    yield limit("tree_last_columns_per_sm", lambda x: Probe(1 + x * sms // 2048, 2048, "float32"))
    yield among("held_panels", (2, 4, 8), huge)
    yield among("sweep_blocks_per_sm", (32, 64, 128), [*large, Probe(1, 6144, subset=(0, 99))])
    yield among("update_strip", (512, 1024, 2048), large)
    yield among("select_strip", (128, 256, 512), [Probe(1, 2048, subset=(0, 99))])
    yield among(
        "dataflow_tiles_per_sm", (4, 8, 16), [Probe(1, x, pencil=True) for x in (2048, 4096)]
    )
    yield among("factored_at_once_up_to", (2048, 8192), [Probe(1, 4096, pencil=True)])
    yield among("dataflow_row_per_sm", (4, 12, 36), [Probe(2 * sms, 256, pencil=True)])
    yield among(
        "lone_columns", (2, 4, 8), [Probe(1, 2048, subset=(0, x), pencil=True) for x in (3, 7)]
    )
    yield among("shifts_per_sm", (96, 192, 384), [Probe(1, 8192, subset=(0, 9), waiting="chain")])
    yield among(
        "pausing_work", (8e9, 3e10, 1e11), [Probe(1, x, waiting="window") for x in (2500, 4000)]
    )
    windows = [Probe(32 * sms, x, waiting="window") for x in (200, 300)]
    yield among("pausing_from", (128, 256, 512), windows)
    chains = [Probe(1, n, subset=(0, k), waiting="chain") for n in (6000, 12000) for k in (9, 249)]
    yield among("long_from", (4096, 8192, 16384), chains[::2])
    yield among("rows_per_pair", (32, 64, 128), chains[3:])
    on_host = [Probe(x, 100, waiting="host") for x in (8, 24, 512, 4096)]
    yield among("staged_from", (1 << 19, 1 << 20, 1 << 21), on_host[:2])
    yield among("part_bytes", (16 << 20, 32 << 20, 64 << 20), on_host[2:])
    yield among("part_matrices", (64, 128, 256), [Probe(256, 256, waiting="host")])
    yield among("most_parts", (2, 4, 8), on_host[3:])
    yield among("scan_blocks_per_sm", (2, 4, 8), [Probe(1, 512), Probe(16, 512)])
    yield among("one_block_scans_up_to", (128, 256, 512), [Probe(1, 192), Probe(1, 384)])
    yield among("side_by_side_bytes", (8 << 20, 16 << 20, 32 << 20), large)


def _of_one_dtype(tuning: Tuning, itemsize: int) -> Iterator[Knob]:
    dtype, sms = DTYPES[itemsize], tuning.device.multiprocessors

    def full(n: int) -> Probe:
        return Probe(max(2, FULL_BATCH_ENTRIES // n**2 // 4), n, dtype)

    def enough_for(n: int) -> Callable[[int], Probe]:
        return lambda per_sm: Probe(per_sm * sms, n, dtype)

    for n, lanes in tuning.warp_lanes[itemsize].items():
        yield Knob(("warp_lanes", itemsize, n), _lanes_near(lanes), [full(n)])
    rows = tuning.svd_rows[itemsize]
    yield Knob(("svd_rows", itemsize), [rows // 2], [full(32)._replace(svd=True)])
    for n, most in tuning.block_matrices_per_sm[itemsize].items():
        if n > QL_UP_TO:
            yield _limit(("block_matrices_per_sm", itemsize, n), most, enough_for(n))
    for field in "reflector_tiles", "merge_tiles":
        for tile, fewest in getattr(tuning, field).get(itemsize, {}).items():
            blocks = (512 // tile.columns) * (4 if field == "merge_tiles" else 1)  # at n = 512
            probes = [Probe(ceil(x * fewest * sms / blocks), 512, dtype) for x in (0.75, 1.5)]
            yield Knob((field, itemsize, tile), [fewest / 2, fewest * 2], probes)
    if n := tuning.fast_merges_from.get(itemsize):
        yield _limit(("fast_merges_from", itemsize), n, lambda x: Probe(1, x, dtype))
        own = tuning.expansions[itemsize]
        others = [own._replace(proxies=own.proxies * 3 // 4), own._replace(box=own.box // 2)]
        yield Knob(("expansions", itemsize), others, [Probe(1, 2 * n, dtype)])
    n = tuning.held_slabs_from[itemsize]
    yield Knob(("held_slabs_from", itemsize), [2 * n], [Probe(sms // 2, 3 * n // 2, dtype)])
    n = tuning.tiles_from[itemsize]
    yield Knob(("tiles_from", itemsize), [n - 32, n + 32], [full(n - 16), full(n + 16)])
    if n := tuning.tiles_up_to.get(itemsize):
        n, columns = min(n, 8192), 4 * 64 * sms
        probes = [Probe(ceil(columns / x), x, dtype) for x in (n * 3 // 4, n * 3 // 2)]
        yield Knob(("tiles_up_to", itemsize), [n // 2, n * 2], probes)
    rows = [x for x in (64, 128, 256, 512) if x != tuning.fewest_dataflow_rows[itemsize]]
    yield Knob(("fewest_dataflow_rows", itemsize), rows, [full(512)._replace(pencil=True)])
    for batch, n in tuning.one_stage_up_to[itemsize].items():
        probes = [Probe(batch, x, dtype) for x in (n - 128, n + 128)]
        yield Knob(("one_stage_up_to", itemsize, batch), [n - 256, n + 256], probes)
    for batch, n in tuning.one_stage_svd_up_to[itemsize].items():
        probes = [Probe(batch, x, dtype, svd=True) for x in (n - 128, n + 128)]
        yield Knob(("one_stage_svd_up_to", itemsize, batch), [n - 256, n + 256], probes)
    n = tuning.tree_last_from[itemsize]
    yield _limit(("tree_last_from", itemsize), n, lambda x: Probe(1, x, dtype))
    halts = [{}, *({most: (0.5,)} for most in (48, 256))]
    others = [x for x in halts if x != tuning.chase_shares[itemsize]]
    yield Knob(("chase_shares", itemsize), others, [Probe(1, x, dtype) for x in (5000, 8192)])
    n = tuning.double_block_from[itemsize]
    yield _limit(("double_block_from", itemsize), n, lambda x: Probe(1, x, dtype))
    if n := tuning.padded_from.get(itemsize):
        yield _limit(("padded_from", itemsize), n, lambda x: full(x | 1))
    banded, runs = [Probe(1, 6144, dtype)], tuning.band_panel_runs[itemsize]
    yield Knob(("band_panel_runs", itemsize), [runs[:1], runs[1:]], banded)
    for field in "trailing_product_from", "trailing_update_from":
        n = getattr(tuning, field)[itemsize]
        yield Knob((field, itemsize), [n // 2, n * 2], banded)
    n = tuning.full_slab_up_to[itemsize]
    orders = [x for x in (n * 2 // 3, n * 4 // 3) if x * itemsize <= 32 * 128]
    yield Knob(("full_slab_up_to", itemsize), orders, [full(x) for x in (n, *orders)])


def _limit(path: tuple, value: int, probe: Callable[[int], Probe]) -> Knob:
    """Half and twice a limit, each timed half way to it."""
    return Knob(
        path, [max(1, value // 2), value * 2], [probe(max(1, value * x // 4)) for x in (3, 6)]
    )


def _lanes_near(lanes: int) -> list[int]:
    return [x for x in (1, 2, 4, 8, 16, 32) if lanes / 2 <= x <= 2 * lanes and x != lanes]
