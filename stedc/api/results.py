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
    xp = namespace(like)
    if 0 in shape:
        w, v = xp.empty(0, real_dtype(like.dtype)), xp.empty(0, like.dtype)
        flat = Solution(w, v if vectors else None, xp.zeros(shape[:-1], np.int32))
    else:
        with on_device_of(like):
            flat = solve()
            if not isinstance(flat.w, xp.ndarray):
                flat = Solution(*(move(x, device_of(like)) for x in flat))
        if len(shape) == 2:  # each reshape would cost CuPy microseconds
            return flat
    *batch, n = shape
    (w, v, info), k = flat, n if subset is None else subset[1] - subset[0] + 1
    v = None if v is None else v.reshape(*batch, n, k)
    return Solution(w.reshape(*batch, k), v, info.reshape(batch))
