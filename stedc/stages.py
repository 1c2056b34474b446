"""The shape of a whole set of stages."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from stedc.records import (
    Array,
    Columns,
    Deflation,
    Merge,
    RankOne,
    Reduction,
    Roots,
    Scaled,
    Secular,
    Solved,
    Spectrum,
    Torn,
)
from stedc.status import Solution


@dataclass(frozen=True)
class Stages:
    """One function a stage, each over a whole batch. Swap one with `dataclasses.replace`.

    Only `tridiagonalize`, `finish` and a reduction's `q.apply` may overwrite their arguments.
    """

    device: Literal["cpu", "cuda"]
    leaf_size: int
    scale: Callable[[Array, bool], Scaled]  # (a, lower)
    tridiagonalize: Callable[[Array], Reduction]
    tear: Callable[[Array, Array, int], Torn]  # (d, e, leaf_size)
    leaves: Callable[[Torn, bool], tuple[Spectrum, Array | None]]  # (torn, vectors)
    order: Callable[[Spectrum, Torn], RankOne]
    deflate: Callable[[RankOne], Deflation]
    secular: Callable[[Secular], Roots]
    weights: Callable[[Secular, Roots], Array]
    combine: Callable[[Spectrum, Deflation, Roots, Array], tuple[Spectrum, Columns]]
    vectors: Callable[[Merge, Array], Array]
    finish: Callable[[Solved, Sequence[Scaled | Torn]], Solution]
