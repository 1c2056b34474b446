"""A flat solution, brought back to the caller's batch shape and device."""

from collections.abc import Callable

import numpy as np

from stedc.arrays import device_of, move, namespace, on_device_of, real_dtype
from stedc.records import Array, Subset
from stedc.status import Solution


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
    else:
        with on_device_of(like):
            flat = _moved(solve(), device_of(like))
    if len(batch) == 1 and 0 not in shape:  # each reshape would cost CuPy microseconds
        return flat
    (w, v, info), k = flat, n if subset is None else subset[1] - subset[0] + 1
    v = None if v is None else v.reshape(*batch, n, k)
    return Solution(w.reshape(*batch, k), v, info.reshape(batch))


def _moved(solution: Solution, device: str) -> Solution:
    if device_of(solution.w) == device:
        return solution
    return Solution(*(move(x, device) for x in solution))
