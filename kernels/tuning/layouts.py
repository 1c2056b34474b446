"""How a kernel lays a matrix out over threads: the template arguments that a route picks."""

from typing import NamedTuple

import numpy as np

from stedc.arrays import real_dtype
from stedc.kernels.launch.operations import ceil_div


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
        """An upper bound on the size of TeamShared."""
        all_rows = self.blocks * self.height
        vectors = 3 * (all_rows + 2 * self.across)
        partial_sums = (ceil_div(self.across, 32) + 1) * self.height
        return itemsize * (vectors + partial_sums + 4 * all_rows * clustered) + 512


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
        """An upper bound on the size of MatrixInBlock."""
        return (self.size + 40) * self.size * (dtype.itemsize + real_dtype(dtype).itemsize)
