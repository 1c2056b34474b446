"""The options of the tree, and their defaults."""

from typing import Any, NamedTuple

from stedc.tree.deflate import TOLERANCE
from stedc.tree.secular import MAX_ITERATIONS

LARGEST_CUDA_LEAF = 32  # rows: the kernels' QL keeps a bit for each in one word


class Options(NamedTuple):
    leaf_size: int
    deflation_tolerance: float = float(TOLERANCE)
    max_iterations: int = MAX_ITERATIONS

    # A default is left unbound, so that a caller of the stage can still pass its own by position.
    @property
    def of_deflate(self) -> dict[str, Any]:
        return (
            {} if self.deflation_tolerance == TOLERANCE else {"tolerance": self.deflation_tolerance}
        )

    @property
    def of_secular(self) -> dict[str, Any]:
        return (
            {} if self.max_iterations == MAX_ITERATIONS else {"max_iterations": self.max_iterations}
        )


DEFAULT_OPTIONS = {"cpu": Options(leaf_size=8), "cuda": Options(leaf_size=16)}
