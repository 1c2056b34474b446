"""What the drivers share: which stages run, how they are run, and how results come back."""

from collections.abc import Callable, Hashable
from math import prod

import numpy as np

from stedc.arrays import device_of, move, namespace
from stedc.records import Array, Subset
from stedc.stages import Stages
from stedc.status import Solution
from stedc.stock import stock_stages


def choose_stages(x: Array, stages: Stages | None, device: str | None) -> Stages:
    if device not in (None, "cpu", "cuda"):
        raise ValueError(f'device must be "cpu", "cuda" or None, got {device!r}')
    if stages is None:
        return stock_stages(device or device_of(x))
    if device not in (None, stages.device):
        raise ValueError(f"device is {device!r}, but these stages run on {stages.device!r}")
    return stages


def run(
    stages: Stages, solve: Callable[..., Solution], inputs: list[Array], *options: Hashable
) -> Solution:
    """`solve(*inputs, *options)`, where `stages` are among the options.

    The stock CUDA stages are recorded and replayed. Any others may need to see real arrays.
    """
    if stages.device == "cuda" and stages is stock_stages("cuda"):
        from stedc.kernels.pieces import solve_recorded

        return solve_recorded(solve, inputs, *options)
    return solve(*inputs, *options)


def deliver(
    solve: Callable[[], Solution],
    like: Array,
    shape: tuple[int, ...],
    vectors: bool,
    subset: Subset | None,
) -> Solution:
    """The flat result of `solve`, for whole spectra of `shape` (..., n), where `like` lives."""
    xp, (*batch, n) = namespace(like), shape
    k = n if subset is None else subset[1] - subset[0] + 1
    if prod(shape) == 0:
        w, v = xp.empty(0, like.dtype.char.lower()), xp.empty(0, like.dtype)
        info = xp.zeros(shape[:-1], np.int32)
    elif xp is np:
        w, v, info = (move(x, "cpu") for x in solve())
    else:
        with like.device:
            w, v, info = (move(x, "cuda") for x in solve())
    v = v.reshape(*batch, n, k) if vectors else None
    return Solution(w.reshape(*batch, k), v, info.reshape(shape[:-1]))
