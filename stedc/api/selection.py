"""Which eigenpairs a caller wants: a range of indices, or a range of values."""

from operator import index
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from stedc.arrays import namespace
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


def checked_subsets(subset_by_index: Any, subset_by_value: Any) -> Selection:
    """The selection of SciPy's `eigh`, which truncates indices to integers."""
    if subset_by_value is None:
        if subset_by_index is None:
            return Selection()
        low, high = map(int, subset_by_index)
        return Selection(indices=(low, high))
    if subset_by_index is not None:
        raise ValueError("give subset_by_index or subset_by_value, not both")
    above, up_to = map(float, subset_by_value)
    if not above < up_to:
        raise ValueError(f"subset_by_value must have low < high, got ({above}, {up_to})")
    return Selection(values=(above, up_to))


def between(w: Array, v: Array | None, low: float, high: float) -> tuple[Array, Array | None]:
    """The finite pairs with low < w <= high, of the spectra w (..., n).

    A spectrum with fewer than the most is padded with eigenvalues of +inf and zero vectors.
    """
    xp, finite = namespace(w), w < np.inf
    with np.errstate(over="ignore"):  # a bound beyond the dtype's range becomes infinite
        start, stop = ((finite & (w <= bound)).sum(-1, keepdims=True) for bound in (low, high))
    wanted = start + xp.arange(int((stop - start).max()) if start.size else 0)
    inside = wanted < stop
    wanted *= inside
    w = xp.where(inside, xp.take_along_axis(w, wanted, -1), w.dtype.type(np.inf))
    if v is None:
        return w, None
    v = xp.take_along_axis(v, wanted[..., None, :], -1)
    return w, xp.where(inside[..., None, :], v, v.dtype.type(0))
