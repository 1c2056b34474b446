"""The drivers' arguments, checked and brought to the form that the pipeline takes."""

from math import inf, prod

import numpy as np

from stedc.arrays import as_floating, check_square, move, namespace
from stedc.records import Array, Tolerance


def square(a: object) -> Array:
    """a as square matrices (..., n, n) of their solving dtype."""
    x = as_floating(a)
    check_square(x.shape)
    return x


def in_common_dtype(a: Array, b: Array) -> tuple[Array, Array]:
    if a.dtype == b.dtype:
        return a, b
    dtype = np.promote_types(a.dtype, b.dtype)
    return _converted(a, dtype), _converted(b, dtype)


def flat_batch(x: Array, batch: tuple[int, ...], device: str) -> Array:
    """Matrices x, broadcast to `batch`, as (matrices, rows, columns) on `device`.

    One matrix that stands for them all is never copied: it gets a batch stride of 0.
    """
    core, count = x.shape[-2:], prod(batch)
    x = move(_without_repeats(x), device)
    if x.shape[:-2] != batch:
        xp, single = namespace(x), prod(x.shape[:-2]) == 1
        if single:
            return xp.broadcast_to(x.reshape(core), (count, *core))
        x = xp.broadcast_to(x, (*batch, *core))
    return x.reshape(count, *core)


def overlap(a: Array, b: Array) -> bool:
    """Whether writing to one array might change the other."""
    xp = namespace(a)
    return xp is namespace(b) and bool(xp.may_share_memory(a, b))


def checked_tolerance(atol: float | None, rtol: float | None) -> Tolerance | None:
    """(atol, rtol) of a symmetry check, or None if none is asked for."""
    if atol is None and rtol is None:
        return None
    tolerance = float(atol or 0), float(rtol or 0)
    if not all(0 <= x < inf for x in tolerance):
        raise ValueError(
            f"symmetry_atol and symmetry_rtol must be finite and not negative, got {tolerance}"
        )
    return tolerance


def _converted(x: Array, dtype: np.dtype) -> Array:
    distinct = _without_repeats(x)
    if distinct is x:
        return x.astype(dtype, copy=False)
    return namespace(x).broadcast_to(distinct.astype(dtype, copy=False), x.shape)


def _without_repeats(x: Array) -> Array:
    """x with each batch axis of stride 0 cut to one matrix."""
    strides = x.strides[:-2]
    if all(strides):
        return x
    return x[tuple(slice(None) if stride else slice(1) for stride in strides)]
