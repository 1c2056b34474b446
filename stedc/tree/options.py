"""The options of a stock set of stages, and their defaults."""

from typing import NamedTuple

from stedc.tree.deflate import TOLERANCE
from stedc.tree.secular import MAX_ITERATIONS

LARGEST_CUDA_LEAF = 32  # rows: the kernels' QL keeps a bit for each in one word


class Options(NamedTuple):
    leaf_size: int
    deflation_tolerance: float = float(TOLERANCE)
    max_iterations: int = MAX_ITERATIONS
    bandwidth: int | None = None  # of the reduction's first stage: 1 for one stage, None for either


DEFAULT_OPTIONS = {"cpu": Options(leaf_size=8), "cuda": Options(leaf_size=16)}
