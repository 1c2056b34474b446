"""The launch that gives each entry of a level a group of lanes: the struct Item of records.cuh."""

from stedc.gpu.operations import Kernel, ceil_div
from stedc.kernels.launch import queue

THREADS = 128


def launch_items(kernel: Kernel, merges: int, size: int, lanes: int, *arguments: object) -> None:
    blocks = ceil_div(merges * size * lanes, THREADS)
    queue.launch(kernel, blocks, THREADS, merges, size, *arguments)
