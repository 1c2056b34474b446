"""What the tree's launchers share: the host's side of records.cuh."""

import numpy as np

from stedc.arrays import real_dtype
from stedc.gpu.operations import Kernel, ceil_div
from stedc.kernels.launch import queue
from stedc.kernels.tuning import routes
from stedc.kernels.tuning.tuning import Tuning
from stedc.records import Array
from stedc.tree.deflate import Limits
from stedc.tree.options import Options

INDEX = np.dtype(np.int32)
THREADS = 128


def merge_options(options: Options, dtype: np.dtype) -> tuple[Limits, int]:
    """The struct MergeOptions."""
    return Limits.of(options.deflation_tolerance, real_dtype(dtype)), options.max_iterations


def launch_items(kernel: Kernel, merges: int, size: int, lanes: int, *arguments: object) -> None:
    """Gives each entry of a level a group of lanes: the struct Item."""
    blocks = ceil_div(merges * size * lanes, THREADS)
    queue.launch(kernel, blocks, THREADS, merges, size, *arguments)


def launch_roots(file: str, name: str, z: Array, tuning: Tuning, *arguments: object) -> None:
    """The same for the entries of z (merges, size). Few roots get more lanes each."""
    merges, size = z.shape
    lanes = routes.lanes_per_root(merges, size, tuning)
    launch_items(Kernel(file, name, (z.dtype, lanes)), merges, size, lanes, *arguments)
