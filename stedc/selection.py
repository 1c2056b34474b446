"""Which eigenpairs a caller wants: a range of indices, or SciPy's `select` and `select_range`."""

from operator import index
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from stedc.records import Array, Subset

_KINDS = {"a": "a", "all": "a", 0: "a", "v": "v", "value": "v", 1: "v"}
_KINDS |= {"i": "i", "index": "i", 2: "i"}


class Selection(NamedTuple):
    """At most one is given. Indices go to the solver; values pick from its whole result."""

    indices: Subset | None = None
    values: tuple[float, float] | None = None


def checked_subset(subset_by_index: Any, n: int) -> Subset | None:
    """(lo, hi) as plain integers with 0 <= lo <= hi < n, or None for the whole spectrum."""
    if subset_by_index is None:
        return None
    try:
        low, high = map(index, subset_by_index)
    except (TypeError, ValueError):
        raise ValueError(
            f"subset_by_index must be two integers (lo, hi), got {subset_by_index!r}"
        ) from None
    if low > high:
        raise ValueError(f"subset_by_index must have lo <= hi, got ({low}, {high})")
    if low < 0 or high >= n:
        raise ValueError(
            f"the eigenvalue indices ({low}, {high}) are out of bounds for n = {n}: "
            "they count from 0, and both are included"
        )
    return None if (low, high) == (0, n - 1) else (low, high)


def checked_selection(select: str, select_range: ArrayLike | None) -> Selection:
    kind = _KINDS.get(select.lower() if isinstance(select, str) else select)
    if kind is None:
        raise ValueError(f"select must be 'a', 'v' or 'i', got {select!r}")
    if kind == "a":
        return Selection()
    bounds = np.asarray(select_range)
    if bounds.shape != (2,) or not bounds[0] <= bounds[1]:
        raise ValueError("select_range must be two numbers in nondecreasing order")
    if kind == "i" and bounds.dtype.kind not in "iu":
        raise ValueError(f"with select='i', select_range must hold integers, got {bounds.dtype}")
    low, high = bounds.tolist()
    return Selection(indices=(low, high)) if kind == "i" else Selection(values=(low, high))


def between(w: Array, low: float, high: float) -> slice:
    """The indices with low < w <= high, which all spectra w (..., n) must share."""
    starts, stops = (set((w <= bound).sum(-1).ravel().tolist()) for bound in (low, high))
    if len(starts) > 1 or len(stops) > 1:
        raise ValueError("select='v' picks different eigenvalue indices across the batch")
    return slice(min(starts, default=0), min(stops, default=0))
