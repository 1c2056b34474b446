"""What is found out about one stage at one level."""

from typing import NamedTuple

from stedc.records import Array
from stedc.reference.checks.judges.errors import Errors


class Blocks(NamedTuple):
    """The leaves, or the merges of one level, as (batch, blocks). No count includes the padding.

    Where a block's second half is all padding it is no merge, and `merged` is 0.
    """

    rows: Array
    merged: Array  # `rows`, or 0
    small_z: Array  # how many of `merged` deflated by each rule
    rotated: Array
    error: Array  # the larger of the residual and the loss of orthogonality, in eps
    sound: Array


class Judged(NamedTuple):
    stage: str
    level: int | None
    ours: Errors
    theirs: Errors
    lapack_failure: str | None = None
    lapack_seconds: float | None = None  # only where LAPACK takes one call a matrix
    iterations: tuple[float, int] | tuple[None, None] = None, None  # the mean and the most
    blocks: Blocks | None = None  # for "leaves" and "merge"
    seconds: float | None = None  # None for a stage that the solve did not run


def failure(routine: str, converged: Array, things: str) -> str | None:
    failed = int((converged == 0).sum())
    return (
        f"{routine} did not converge for {failed} of {converged.size} {things}" if failed else None
    )
