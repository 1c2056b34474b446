"""The two layouts of these kernels: a few lanes to a small matrix, and a block to a tile."""

from typing import NamedTuple

import numpy as np

from stedc.gpu.operations import Kernel, ceil_div
from stedc.kernels.common.views import strided
from stedc.kernels.launch import queue
from stedc.kernels.shapes import Definite
from stedc.kernels.tuning.routes import dataflow_group
from stedc.kernels.tuning.tuning import Tuning
from stedc.records import Array

SMALL = "definite/small.cu"
BLOCK, SIDE = Definite.BLOCK, Definite.TILE_SIDE


class Tickets(NamedTuple):
    blocks: int
    counters: tuple  # the struct Counters


def in_lanes(name: str, like: Array, *arguments: object) -> None:
    """For matrices `like` those, of at most BLOCK rows."""
    batch, n, _ = like.shape
    size = max(8, 1 << (n - 1).bit_length())
    kernel = Kernel(SMALL, name, (like.dtype, size))
    queue.launch(kernel, ceil_div(batch * size, 32), 32, *arguments)


def in_tiles(kernel: Kernel, tiles: Tickets, *arguments: object) -> None:
    """The shared bytes become the kernel's last parameter, and the counters its last argument."""
    dtype = kernel.parameters[0]
    assert isinstance(dtype, np.dtype)
    threads, shared = Definite.tile_block(dtype.itemsize, dtype.kind == "c")
    kernel = kernel._replace(parameters=(*kernel.parameters, shared))
    queue.launch(kernel, tiles.blocks, threads, *arguments, tiles.counters, shared=shared)


def tickets(
    x: Array,
    waits: bool,
    tuning: Tuning,
    tile: tuple[int, int] = (SIDE, SIDE),
    kinds: int = 1,
    more_columns: int = 0,
) -> Tickets:
    """One for each tile of x, or for that many `kinds` of tile, and for `more_columns` of tiles."""
    batch, rows = len(x), ceil_div(x.shape[1], tile[0])
    columns = kinds * ceil_div(x.shape[2], tile[1]) + more_columns
    shape = 1 + batch * columns, Definite.COUNTER_STRIDE
    counters = queue.zeros(shape, np.uint32) if waits else None
    group = dataflow_group(batch, rows, columns, tuning)
    return Tickets(batch * rows * columns, (counters, batch, rows, columns, group))


def row_major(x: Array) -> tuple:
    """The struct RowMajor."""
    _, matrix_stride, row_stride, _ = strided(x)
    return x, matrix_stride * (len(x) > 1), row_stride
