"""The numbers of the kernels' shapes that their launchers need too.

Each class becomes a namespace of `common/shapes.cuh`: run `python -m stedc.kernels.launch.source`
after a change. The memory that a layout needs is reckoned here as well. It reaches a kernel as a
template argument, and the kernel asserts that its structs fit.
"""

from stedc.constants import MAX_BANDWIDTH


class Passes:
    """Of the kernels that only pass over a matrix, by rows or by square tiles."""

    THREADS, TILE, PATCH_BYTES = 256, 32, 16384
    WARPS = THREADS // 32
    RESTORING_THREADS, RESTORING_BYTES = 512, 128  # at most; of the eigenvectors in one of them
    SECTOR_BYTES = 32  # the least that memory moves


class Padding:
    """Of the kernels that pad matrices of several orders into one batch."""

    THREADS = 512  # the most that share a matrix
    LARGEST_ORDER = 2048
    SHRINK_BITS = 13  # no eigenvalue of that order is 2**this times a matrix's largest entry
    MEMBER_WORDS = 6  # of one matrix in the table
    TABLE_WORDS = 80 * MEMBER_WORDS  # what one launch's arguments hold, which have at most 4 KB


class Status:
    MOST_RULES, RESCALED_RUN = 6, 256


class Calculus:
    LARGEST_ORDER = 32
    SQRT, LOG, EXP, POWER, CLIP, INDICATOR = range(6)


class Definite:
    BLOCK = 32  # rows that one warp factors
    TILE_SIDE, STRIP_ROWS = 64, 8  # of the tile of one block, and of what it takes in one step
    RING, WIDE_RING = 4, 3  # strips of each operand in shared memory; the latter for complex128
    COUNTER_STRIDE = 32  # which gives each counter a cache line

    @classmethod
    def tile_block(cls, entry_bytes: int, is_complex: bool) -> tuple[int, int]:
        """Its threads, and its bytes of shared memory."""
        own_columns, depth = 2 - is_complex, cls.WIDE_RING if entry_bytes == 16 else cls.RING
        strip = cls.STRIP_ROWS * (cls.TILE_SIDE + own_columns) * entry_bytes
        return 4 * cls.TILE_SIDE // own_columns, 2 * depth * strip + 16


class Small:
    LEAF = 8  # of the solver in one block
    SVD_THREADS = 64  # of a block in which each thread has its own matrix


class Products:
    """On the tensor cores. A warp's buffer receives its copy of one step of an operand."""

    PRODUCT_WARPS, UNIT, STEP_VECTORS, STAGES = 4, 32, 8, 3
    PRODUCT_THREADS = 32 * PRODUCT_WARPS
    WARP_BUFFER_BYTES = 16 * (32 * STEP_VECTORS + 16)
    BUFFER_BYTES = PRODUCT_WARPS * WARP_BUFFER_BYTES
    STAGING_BYTES = 2 * PRODUCT_WARPS * UNIT * STEP_VECTORS * 16
    SCRATCH_BYTES = 2 * BUFFER_BYTES + STAGING_BYTES  # for both operands
    SCALED_BYTES = SCRATCH_BYTES + 2 * 4 * PRODUCT_THREADS
    RING_BYTES = STAGES * 16 * (1024 + 64 + 512 + 64)

    @classmethod
    def factor_bytes(cls, entry_bytes: int, block: int) -> int:
        """Of a BlockFactor, whose Gram matrix takes the place of the scratch."""
        width = cls.UNIT * (4 if entry_bytes == 4 else 2)
        gram = (2 * block - width) * (width * entry_bytes + 16)
        return block * entry_bytes + max(gram, cls.SCRATCH_BYTES)

    @classmethod
    def slab_bytes(cls, real_bytes: int, units: int) -> int:
        wide = cls.STAGING_BYTES - cls.BUFFER_BYTES if real_bytes * units > 12 else 0
        return cls.SCRATCH_BYTES + 12 * cls.PRODUCT_THREADS + wide


class Chunks:
    """Of the reflectors that are applied together to a slab in registers."""

    REAL_REFLECTORS, FACTOR_WARPS, FACTOR_ENTRIES = 16, 4, 3 * 8 * 8
    SPLIT_SIZE = 32  # the reflectors of a chunk in float32

    @classmethod
    def size(cls, itemsize: int) -> int:
        """In double precision: the reflectors of a chunk, and the columns of a warp."""
        return cls.REAL_REFLECTORS * 8 // itemsize


class Split:
    SCALE_WARPS, UNITS = 8, 4


class Merges:
    BASIS_ENTRIES, COUNTS, RECORD_ENTRIES = 4, 4, 4  # of BasisVector and of the lists of survivors
    SET_WORDS = 4  # for each 32 positions: three sets, and a count for one of them
    TERM_STEP, COLUMN_STEP = 32, 4 * Products.UNIT  # whole steps and tiles, of either precision
    LIST_THREADS, PLACE_WARPS, PLACE_ROWS, BAND = 512, 4, 4, 64
    ROOTS_BYTES = Products.BUFFER_BYTES + Products.STAGING_BYTES + 4096

    @staticmethod
    def level_bytes(real_bytes: int, capacity: int) -> int:
        return capacity * (17 * real_bytes + 25) + 320


class Multipole:
    BOX_THREADS = 128


class Gram:
    SIDE, OWN = 64, 4
    THREADS = (SIDE // OWN) ** 2


class Panel:
    THREADS, PANEL = 512, 32
    COUNTER_STRIDE = 32  # which gives each team's counter a cache line


class Triangle:
    BLOCKS_PER_COPY = 16

    @staticmethod
    def dots_bytes(itemsize: int) -> int:
        return {4: 48, 8: 80, 16: 128}[itemsize]


class Band:
    """A block of the chase's reflectors has the fewest sweeps that keep the tensor cores busy."""

    BANDWIDTH = MAX_BANDWIDTH
    PASS_SWEEPS = 2 * BANDWIDTH
    SINGLE_SWEEPS, DOUBLE_SWEEPS = 32, 8
    # Of one sweep, with its share of T: the 8 × 8 squares on and above the diagonal.
    SINGLE_ENTRIES = BANDWIDTH + SINGLE_SWEEPS // 2 + 4
    DOUBLE_ENTRIES = BANDWIDTH + DOUBLE_SWEEPS // 2 + 4

    @classmethod
    def block(cls, real_bytes: int) -> tuple[int, int]:
        """Its sweeps, and the entries of each."""
        if real_bytes == 4:
            return cls.SINGLE_SWEEPS, cls.SINGLE_ENTRIES
        return cls.DOUBLE_SWEEPS, cls.DOUBLE_ENTRIES


class BandPanel:
    SIDE, MOST_BLOCKS = 16, 192
    THREADS, OWN = SIDE * SIDE, MAX_BANDWIDTH // SIDE
    MAILBOXES = 2 * MAX_BANDWIDTH * (MOST_BLOCKS + 1)  # each an entry, and at least a word

    @staticmethod
    def run(itemsize: int) -> int:
        """The most columns that a block holds, in half of its registers."""
        return 2048 // itemsize

    @staticmethod
    def cluster_bytes(itemsize: int, blocks: int, run: int) -> int:
        """Of a PanelBlock, and of the inbox and the two mbarriers of a PanelInCluster."""
        b = MAX_BANDWIDTH
        inbox = 2 * (blocks + 1) * (b + 8)
        return itemsize * (5 * b + 2 * run + b * (b - 1) // 2 + inbox) + 16


class Form:
    """Of the matrix that a panel multiplies."""

    HERMITIAN, PLAIN, ADJOINT = range(3)


class OneSided:
    STRIP, THREADS = 16, 256


class Narrow:
    """Of the kernel that applies the Q of a few columns."""

    COLUMNS, THREADS = 4, 128

    @staticmethod
    def held_rows(itemsize: int) -> int:
        return min(16, 128 // itemsize)


class Weights:
    COLUMNS = 4
    THREADS = COLUMNS * MAX_BANDWIDTH


class Patches:
    SQUARE, PATCH = 128, 8  # a patch is that many squares wide, whose operands stay in L2 together


class Chase:
    DOWN, ACROSS = 8, 16  # threads of each of a window's two squares
    THREADS = 2 * DOWN * ACROSS
    WINDOW_ENTRIES = 2 * MAX_BANDWIDTH**2 + THREADS
    INBOX_BOXES = 4 * (MAX_BANDWIDTH + 1)  # of one position; each an entry, and at least a word


class SweepPass:
    THREADS, STRIP, HELD, TASK_BYTES = 128, 32, 3, 48
    WARPS = THREADS // 32
    REAL_COLUMNS_PER_WARP = 16  # a complex column counts as two

    @classmethod
    def shared_bytes(cls, real_bytes: int, buffers: int, parts: int = 1) -> int:
        """A buffer is one StagedBlocks, for entries of so many real parts."""
        sweeps, entries = Band.block(real_bytes)
        staged = sweeps * (2 * entries if real_bytes == 8 else parts * (MAX_BANDWIDTH + 2 * sweeps))
        queues = cls.WARPS * cls.HELD * cls.STRIP * cls.REAL_COLUMNS_PER_WARP
        return cls.TASK_BYTES + real_bytes * (queues + buffers * staged)
