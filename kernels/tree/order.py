"""Interleave the poles of each merge's halves, a thread to a pole."""

from stedc.gpu.operations import Kernel
from stedc.kernels.launch import queue
from stedc.kernels.tree.records import launch_items
from stedc.records import RankOne, Spectrum, Torn
from stedc.stages import contracts


def order_poles(halves: Spectrum, torn: Torn) -> RankOne:
    out = queue.allocate(contracts.rank_one(halves, torn))
    merges, size = out.z.shape
    kernel = Kernel("tree/order.cu", "order_poles", (out.z.dtype,))
    launch_items(kernel, merges, size, 1, halves, torn, torn.e.shape[1], out)
    return out
