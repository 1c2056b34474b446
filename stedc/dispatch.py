"""What the drivers share: which stages run, how they are run, and how results come back."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import TypeVar

import numpy as np

from stedc.arrays import device_of, move, namespace, real_dtype
from stedc.records import Array, Subset
from stedc.stages import Stages, left_out
from stedc.status import Solution
from stedc.stock import stock_stages

Result = TypeVar("Result")


def check_device(device: str | None) -> None:
    if device not in (None, "cpu", "cuda"):
        raise ValueError(f'device must be "cpu", "cuda" or None, got {device!r}')


def choose_stages(x: Array, stages: Stages | None, device: str | None) -> Stages:
    check_device(device)
    if stages is None:
        return stock_stages(device or device_of(x))
    if device not in (None, stages.device):
        raise ValueError(f"device is {device!r}, but these stages run on {stages.device!r}")
    if stages.equilibrate is left_out or stages.scale_rows is left_out:
        stock = stock_stages(stages.device)
        missing = (x for x in ("equilibrate", "scale_rows") if getattr(stages, x) is left_out)
        return replace(stages, **{name: getattr(stock, name) for name in missing})
    return stages


def run(
    stages: Stages, solve: Callable[..., Result], inputs: list[Array], *options: Hashable
) -> Result:
    """`solve(*inputs, *options)`, where `stages` are among the options.

    The stock CUDA stages are recorded and replayed. Any others may need to see real arrays.
    """
    if stages.replayed:
        return _kernels("pieces").solve_recorded(solve, inputs, *options)
    with np.errstate(under="ignore"):  # whatever the caller has set: no stage minds an underflow
        return solve(*inputs, *options)


@cache
def _kernels(module: str) -> ModuleType:
    """Loads CuPy on first use. An import statement would cost every call a microsecond."""
    return import_module(f"stedc.kernels.{module}")


def deliver(
    solve: Callable[[], Solution],
    like: Array,
    shape: tuple[int, ...],
    vectors: bool,
    subset: Subset | None,
) -> Solution:
    """The flat result of `solve`, for whole spectra of `shape` (..., n), where `like` lives."""
    xp, batch, n = namespace(like), shape[:-1], shape[-1]
    if 0 in shape:
        w, v = xp.empty(0, real_dtype(like.dtype)), xp.empty(0, like.dtype)
        flat = Solution(w, v if vectors else None, xp.zeros(batch, np.int32))
    elif xp is np:
        flat = _moved(solve(), "cpu")
    else:
        with _kernels("runtime").on_device(like.data.device_id):
            flat = _moved(solve(), "cuda")
    if len(batch) == 1 and 0 not in shape:  # each reshape would cost CuPy microseconds
        return flat
    (w, v, info), k = flat, n if subset is None else subset[1] - subset[0] + 1
    v = None if v is None else v.reshape(*batch, n, k)
    return Solution(w.reshape(*batch, k), v, info.reshape(batch))


def _moved(solution: Solution, device: str) -> Solution:
    if device_of(solution.w) == device:
        return solution
    return Solution(*(move(x, device) for x in solution))
