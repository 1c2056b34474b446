"""Binary search in sorted runs, and the interleaving of two runs that it gives."""

import numpy as np

from stedc.arrays import device_of, namespace
from stedc.records import Array


def bisearch(value: Array, x: Array, *, strict: bool, reverse: bool = False) -> Array:
    """How many entries of sorted `x` are < `value` (strict) or <= `value` (not strict).

    `x` ascends along its last axis, or descends if `reverse`. With one run x (m,), `value` has any
    shape. With a batch of runs x (..., m), `value` is a scalar or (..., k): k values for each run.
    """
    xp = namespace(x) if device_of(x) == "cuda" else namespace(value)
    value, x = xp.asarray(value), xp.asarray(x)
    if x.ndim == 0:
        raise ValueError("x must have at least one dimension")
    if reverse:
        x = x[..., ::-1]
    length = x.shape[-1]
    run = tuple(i[..., None] for i in xp.indices(x.shape[:-1]))
    per_run = (*x.shape[:-1], 1) if run else ()
    count = xp.zeros(np.broadcast_shapes(value.shape, per_run), np.intp)
    for bit in reversed(range(length.bit_length())):
        trial = count + (1 << bit)
        probe = x[(*run, xp.minimum(trial, length) - 1)]
        below = probe < value if strict else probe <= value
        count = xp.where(below & (trial <= length), trial, count)
    return (count[..., 0] if run and value.ndim == 0 else count)[()]


def interleave(left: Array, right: Array) -> tuple[Array, Array]:
    """Where two ascending runs (merges, m) and (merges, k) land in their union (LAPACK: lamrg).

    Ties go to the left run, so the places are a permutation.
    """
    return (
        np.arange(left.shape[1]) + bisearch(left, right, strict=True),
        np.arange(right.shape[1]) + bisearch(right, left, strict=False),
    )


def invert(places: Array) -> Array:
    """The inverse of each permutation in the rows of `places`."""
    inverse = np.empty(places.shape, np.int32)
    np.put_along_axis(inverse, places, np.arange(places.shape[1]), axis=1)
    return inverse
