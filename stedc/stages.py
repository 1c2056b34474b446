"""The shape of a whole set of stages."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, Protocol

from stedc.contracts import CONTRACTS, Checked
from stedc.records import (
    Array,
    Cholesky,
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
from stedc.status import LinearSolution, Result, Solution


class Fused(NamedTuple):
    """Faster forms of runs of stock stages. Each returns None for shapes it does not serve."""

    whole: Callable[[Array, bool, bool], Solution | None]  # (a, lower, vectors)
    level: Callable[[Spectrum, Torn, Array | None], tuple[Spectrum, Array | None] | None]


NOTHING_FUSED = Fused(whole=lambda *_: None, level=lambda *_: None)


class Reject(Protocol):
    def __call__(self, result: Result, info: Array, /) -> Result: ...


@dataclass(frozen=True, eq=False)
class Stages:
    """One function a stage, each over a whole batch. Swap one with `dataclasses.replace`.

    What a swapped stage returns is checked for its type, shape, dtype, layout and device.

    Only `tridiagonalize`, `chase`, `finish` and a reduction's `q.apply` may overwrite their
    arguments, and `scale` where it is told so. `cholesky`, `standardize`, `recover`,
    `finish_pencil` and `reject` may overwrite their first.
    """

    device: Literal["cpu", "cuda"]
    leaf_size: int
    scale: Callable[[Array, bool, bool], Scaled]  # (a, lower, overwrite)
    tridiagonalize: Callable[[Array, bool], Reduction]  # (a, vectors)
    scale_band: Callable[[Array], Scaled]  # band input enters by these two instead
    chase: Callable[[Array, bool], Reduction]  # (band, vectors)
    tear: Callable[[Array, Array, int], Torn]  # (d, e, leaf_size)
    leaves: Callable[[Torn, bool], tuple[Spectrum, Array | None]]  # (torn, vectors)
    order: Callable[[Spectrum, Torn], RankOne]
    deflate: Callable[[RankOne], Deflation]
    secular: Callable[[Secular], Roots]
    weights: Callable[[Secular, Roots], Array]
    combine: Callable[[Spectrum, Deflation, Roots, Array], tuple[Spectrum, Columns]]
    vectors: Callable[[Merge, Array], Array]
    select: Callable[[Sequence[Merge], Array, slice], Array]  # (merges, leaves_v, columns)
    finish: Callable[[Solved, Sequence[Scaled | Torn]], Solution]
    # Pencils. Whatever comes from B has a batch of 1, for one B with many A, or else A's batch.
    cholesky: Callable[[Array], Cholesky]
    standardize: Callable[[Array, Array, int], Array]  # (a, u, type); the lower triangle counts
    recover: Callable[[Array, Array, int], Array]  # (v, u, type)
    finish_pencil: Callable[[Solution, Scaled, Scaled, Cholesky, int], Solution]
    check_symmetry: Callable[[Array, float, float], Array]  # (a, atol, rtol)
    reject: Reject
    solve_definite: Callable[[Array, Array, bool, float], LinearSolution]  # (a, b, lower, shift)
    # `replace` does not copy this field, so no fused kernel can pass by a swapped stage.
    fused: Fused = field(default=NOTHING_FUSED, init=False)
    # Nor this one: whether the launches may be recorded once for a shape, and then replayed.
    replayed: bool = field(default=False, init=False)
    # The stages that need no check. `replace` copies this field; None stands for all given here.
    trusted: Mapping[str, object] | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        given = {name: getattr(self, name) for name in CONTRACTS}
        if self.trusted is None:
            object.__setattr__(self, "trusted", given)
            return
        for name, stage in given.items():
            if stage is self.trusted[name]:
                continue
            if not callable(stage):
                raise TypeError(f"stage {name!r} must be a function, got {stage!r}")
            function = stage.function if isinstance(stage, Checked) else stage
            object.__setattr__(self, name, Checked(name, self.device, function, CONTRACTS[name]))

    def fusing(self, fused: Fused, replayed: bool = False) -> "Stages":
        stages = replace(self)
        object.__setattr__(stages, "fused", fused)
        object.__setattr__(stages, "replayed", replayed)
        return stages
