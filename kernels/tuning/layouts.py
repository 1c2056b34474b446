"""How a kernel lays a matrix out over threads: the template arguments that a route picks."""

from typing import NamedTuple, TypeAlias

import numpy as np

from stedc.arrays import real_dtype
from stedc.gpu.operations import ceil_div
from stedc.kernels.shapes import Chunks, Merges, Products, Triangle
from stedc.tree.multipole import Expansion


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
    def threads(self) -> int:
        return self.down * self.across

    @property
    def blocks(self) -> int:
        return ceil_div(self.width, self.height)

    @property
    def most_steps(self) -> int:
        """The columns that one launch can reduce."""
        return self.width

    @property
    def multiply_adds(self) -> int:
        """Of one column, over the whole team: two for an entry's update and one for A x."""
        return 3 * self.width**2

    def shared_bytes(self, itemsize: int, clustered: bool) -> int:
        """Enough for a TeamShared."""
        exchanged = (7 if clustered else 3) * self.blocks * self.height
        sums = (ceil_div(self.across, 32) + 1) * self.height
        return itemsize * (exchanged + 6 * self.across + sums) + 512


class BidiagonalTeam(Team):
    """The same layout for the reduction to bidiagonal form, whose rows are dealt out in turn."""

    @property
    def most_steps(self) -> int:
        return self.width if self.blocks == 1 else self.width // 2

    @property
    def multiply_adds(self) -> int:
        return 4 * self.width**2

    @property
    def indices(self) -> int:
        """The width, rounded up so that each block owns as many pairs of columns."""
        return 2 * self.blocks * ceil_div(self.width, 2 * self.blocks)

    def shared_bytes(self, itemsize: int, clustered: bool) -> int:
        """Enough for a BidiagonalShared."""
        padding = self.columns // (4 if self.blocks > 1 else 2) + 3
        entries = 4 * (self.indices + padding * self.across) + self.width + 3 * self.height
        entries += (self.rows + self.columns + 3) * self.threads + 2 * self.across
        inbox = itemsize * (self.indices + self.indices // self.blocks) + 32 * self.blocks
        inboxes = 0 if self.blocks == 1 else 1 + clustered
        return itemsize * entries + inboxes * inbox + 64 * (self.rows + 2 * self.down + 2)

    def mailbox_bytes(self, itemsize: int) -> int:
        """Enough for an OwnersMailboxes."""
        dots = 32 * self.blocks * ceil_div(self.blocks, Triangle.BLOCKS_PER_COPY)
        return 2 * (itemsize * self.indices * (3 + self.blocks) + dots)


class TriangleTeam(NamedTuple):
    """Blocks of down × across threads, each thread with a triangle of that many columns."""

    down: int
    across: int
    blocks_down: int
    blocks_across: int
    columns: int
    held_rows: int  # of the triangle, in registers; the rest are in shared memory
    sharing: int = 1  # blocks that fit one multiprocessor

    @property
    def width(self) -> int:
        """The largest matrix that the team holds."""
        return self.blocks_across * self.across * self.columns

    @property
    def rows(self) -> int:
        """Of a thread's triangle."""
        return self.width // (self.blocks_down * self.down)

    @property
    def threads(self) -> int:
        return self.down * self.across

    @property
    def blocks(self) -> int:
        return self.blocks_down * self.blocks_across

    @property
    def most_steps(self) -> int:
        return self.width // 2

    @property
    def multiply_adds(self) -> int:
        """Each entry of the triangle enters two sums of A x."""
        return 2 * self.width**2

    def shared_bytes(self, itemsize: int, clustered: bool = True) -> int:
        """Enough for the Shared of a TriangleInBlock, or of a TriangleInBlocks."""
        down, across, rows, columns = self.down, self.across, self.rows, self.columns
        spilled = sum(row // (rows // columns) + 1 for row in range(self.held_rows, rows))
        size = 16 * self.threads * ceil_div(spilled * itemsize, 16) + 512
        entries = across * _bank_padded(rows * down, 2 if itemsize == 16 else 4, itemsize)
        entries += down * (rows + _bank_padded(columns * across, 4 + 4 * (itemsize == 4), itemsize))
        if self.blocks == 1:
            return size + itemsize * (entries + 3 * (columns + 2) * across)
        slots, owned = rows * down + columns * across, self.width // self.blocks
        entries += slots + 4 * (slots * (columns + 2) // columns) + 3 * owned
        inbox = itemsize * (slots + owned) + self.blocks * Triangle.dots_bytes(itemsize)
        size += min(itemsize, 8) * self.threads + 16 * itemsize + (1 + clustered) * inbox
        return size + itemsize * entries

    def mailbox_bytes(self, itemsize: int) -> int:
        """Enough for an OwnersMailboxes."""
        copies = ceil_div(self.blocks, Triangle.BLOCKS_PER_COPY)
        dots = copies * self.blocks * Triangle.dots_bytes(itemsize)
        return 2 * (itemsize * self.width * (3 + self.blocks_down + self.blocks_across) + dots)


def _bank_padded(count: int, rest: int, itemsize: int) -> int:
    """As `bank_padded` in owner_exchange.cuh."""
    return count + (rest - count) % (128 // itemsize)


class LaneTeam(NamedTuple):
    """So many lanes hold a whole square, and reduce it to the end."""

    width: int
    lanes: int
    warps: int  # that fit one multiprocessor

    @property
    def blocks(self) -> int:
        return 1

    @property
    def sharing(self) -> int:
        """The matrices of one multiprocessor."""
        return self.warps * (32 // self.lanes)

    @property
    def multiply_adds(self) -> int:
        return 3 * self.width**2

    def shared_bytes(self, itemsize: int, clustered: bool) -> int:
        """For one matrix."""
        return 3 * self.width * itemsize + 16


AnyTeam: TypeAlias = Team | TriangleTeam | LaneTeam


class ColumnTimes(NamedTuple):
    """A team's microseconds for each of its first quarter of columns."""

    alone: float
    crowded: float  # with as many teams as the card holds
    late: float  # the second quarter's time over the first's


class ColumnGroup(NamedTuple):
    """The lanes of one small SVD: `parts` of them share the rows of each pair of columns."""

    pairs: int
    parts: int
    rows: int  # of one lane

    @property
    def groups(self) -> int:
        """Of one warp."""
        return 32 // (self.pairs * self.parts)

    def shared_strides(self, itemsize: int) -> tuple[int, int]:
        """The entries of a column and of a group: odd numbers of 16 bytes, to spread the banks."""
        vector = 16 // itemsize
        column = self.parts * self.rows | vector
        return column, 2 * self.pairs * (column + 2) | vector


class Slab(NamedTuple):
    """`lanes` lanes hold `columns` columns of at most lanes * rows entries."""

    lanes: int
    rows: int
    columns: int
    threads: int

    @property
    def width(self) -> int:
        return self.threads // self.lanes * self.columns


class HeldSlab(NamedTuple):
    """A block of down × across warps, each with `tiles` times 8 rows of a few columns of Z."""

    down: int
    across: int
    tiles: int
    each: int  # tiles that are skipped together
    sharing: int  # blocks that fit one multiprocessor

    @property
    def height(self) -> int:
        return 8 * self.down * self.tiles

    @property
    def threads(self) -> int:
        return 32 * self.down * self.across

    def width(self, itemsize: int) -> int:
        return self.across * Chunks.size(itemsize)

    def shared_bytes(self, itemsize: int) -> int:
        buffer = 8 * (Chunks.FACTOR_ENTRIES + Chunks.REAL_REFLECTORS * (self.height + 10))
        return 2 * buffer + 512 // itemsize * (self.threads if self.down > 1 else 32)


class SplitSlab(NamedTuple):
    """The same in float32: `down` sets of four warps, each with `strips` times 32 rows."""

    down: int
    strips: int
    sharing: int

    @property
    def height(self) -> int:
        return Chunks.SPLIT_SIZE * self.down * self.strips

    @property
    def threads(self) -> int:
        return 128 * self.down

    def width(self, _: int) -> int:
        return 64

    def shared_bytes(self, itemsize: int) -> int:
        buffer = itemsize * Chunks.SPLIT_SIZE * (Chunks.SPLIT_SIZE + self.height)
        return 2 * buffer + (64 if self.down > 1 else 16) * self.threads


class Tile(NamedTuple):
    """Of a product on the tensor cores: 128 real rows, and `units` times 32 columns."""

    units: int
    sharing: int  # blocks that fit one multiprocessor

    @property
    def columns(self) -> int:
        return Products.UNIT * self.units

    @staticmethod
    def rows(dtype: np.dtype) -> int:
        return Products.PRODUCT_THREADS // (2 if dtype.kind == "c" else 1)


class MergeTile(NamedTuple):
    """Of a merge's product. With an `expansion` the merge is fast."""

    tile: Tile
    expansion: Expansion | None = None
    turns: int = 1  # in which its products are formed, so that fewer moments exist at once


class Climber(NamedTuple):
    """A block that climbs a tree of at most `size` rows, whose leaves have at most `leaf`.

    A group of `lanes` lanes then holds `columns` eigenvectors. `sharing` blocks fit an SM.
    """

    size: int
    leaf: int
    threads: int
    lanes: int
    columns: int
    sharing: int

    @property
    def leaves(self) -> int:
        return self.size // self.leaf

    def shared_bytes(self, dtype: np.dtype) -> int:
        size, real = self.size, real_dtype(dtype).itemsize
        tree = size * ((size // 2 + 3) * real + 16) + Merges.level_bytes(real, size) + 512
        reflectors = size * (size // 2 + 1) * dtype.itemsize + 8 * size * self.lanes
        return max(tree, reflectors) + 4 * size


class Group(NamedTuple):
    """Problems of at most `size` rows, with `lanes` lanes to each matrix or to each root."""

    size: int
    lanes: int

    def block_bytes(self, dtype: np.dtype) -> int:
        """The shared memory of the solver in one block."""
        size, real = self.size, real_dtype(dtype).itemsize
        return size * ((size + 40) * dtype.itemsize + (size // 2 + 40) * real)
