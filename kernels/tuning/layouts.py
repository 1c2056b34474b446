"""How a kernel lays a matrix out over threads: the template arguments that a route picks."""

from typing import NamedTuple

import numpy as np

from stedc.arrays import real_dtype
from stedc.kernels.launch.operations import ceil_div
from stedc.kernels.launch.source import constants


class Team(NamedTuple):
    """Blocks of down × across threads, each thread with rows × columns entries in registers."""

    down: int
    across: int
    rows: int
    columns: int
    sharing: int = 1  # blocks that fit one multiprocessor

    @property
    def width(self) -> int:
        """The largest matrix that the team holds."""
        return self.across * self.columns

    @property
    def height(self) -> int:
        return self.down * self.rows

    @property
    def blocks(self) -> int:
        return ceil_div(self.width, self.height)

    def shared_bytes(self, itemsize: int, clustered: bool) -> int:
        size = constants("tridiag/one_stage/resident.cu").shared_bytes
        return size(itemsize, self.across, self.height, self.blocks, clustered)


class Slab(NamedTuple):
    """`lanes` lanes hold `columns` columns of at most lanes * rows entries."""

    lanes: int
    rows: int
    columns: int
    threads: int

    @property
    def width(self) -> int:
        return self.threads // self.lanes * self.columns


class Group(NamedTuple):
    """Problems of at most `size` rows, with `lanes` lanes to each matrix or to each root."""

    size: int
    lanes: int

    def block_bytes(self, dtype: np.dtype) -> int:
        """The shared memory of the solver in one block."""
        size = constants("small/block.cu").shared_bytes
        return size(dtype.itemsize, real_dtype(dtype).itemsize, self.size)
