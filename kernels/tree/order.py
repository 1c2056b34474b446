"""Interleave the poles of each merge's halves, a thread to a pole."""

from stedc.gpu.operations import Kernel
from stedc.kernels.tree.items import launch_items
from stedc.kernels.tree.records import new_rank_one
from stedc.records import RankOne, Spectrum, Torn


def order_poles(halves: Spectrum, torn: Torn) -> RankOne:
    merges, size, dtype = len(halves.w) // 2, 2 * halves.w.shape[1], halves.w.dtype
    out = new_rank_one(merges, size, dtype)
    kernel = Kernel("tree/order.cu", "order_poles", (dtype,))
    launch_items(kernel, merges, size, 1, halves, torn, torn.e.shape[1], out)
    return out
