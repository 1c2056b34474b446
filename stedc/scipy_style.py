"""The spelling of `scipy.linalg`."""

import numpy as np
from numpy.typing import ArrayLike

from stedc.drivers import stevd
from stedc.records import Array
from stedc.status import NOT_FINITE

_DRIVERS = ("auto", "stemr", "sterf", "stebz", "stev", "stevd")
_SELECTIONS = {"a": "a", "all": "a", 0: "a", "v": "v", "value": "v", 1: "v"}
_SELECTIONS |= {"i": "i", "index": "i", 2: "i"}


def eigh_tridiagonal(
    d: Array,
    e: Array,
    eigvals_only: bool = False,
    select: str = "a",
    select_range: ArrayLike | None = None,
    check_finite: bool = True,
    tol: float = 0.0,
    lapack_driver: str = "auto",
    *,
    device: str | None = None,
) -> Array | tuple[Array, Array]:
    """Eigenpairs `(w, v)` of real symmetric tridiagonal matrices, as in `scipy.linalg`.

    d is (..., n) and e is (..., n - 1). `select` is "a" for all pairs, "i" for the indices
    lo <= i <= hi of `select_range`, or "v" for the values lo < w <= hi. Every `lapack_driver` is
    served by divide and conquer at full accuracy, so `tol` has no effect. `device` is "cpu" or
    "cuda"; by default, where `d` lives.
    """
    if lapack_driver not in _DRIVERS:
        raise ValueError(f"lapack_driver must be one of {_DRIVERS}, got {lapack_driver!r}")
    kind = _SELECTIONS.get(select.lower() if isinstance(select, str) else select)
    if kind is None:
        raise ValueError(f"select must be 'a', 'v' or 'i', got {select!r}")
    bounds = None if kind == "a" else _checked_range(kind, select_range)

    solution = stevd(d, e, vectors=not eigvals_only, device=device)
    if check_finite and (solution.info == NOT_FINITE).any():
        raise ValueError("d and e must not contain infs or NaNs")
    w, v, _ = solution.check()
    if bounds is not None:
        wanted = _by_index(w, *bounds) if kind == "i" else _by_value(w, *bounds)
        w, v = w[..., wanted].copy(), None if v is None else v[..., wanted].copy()
    return w if eigvals_only else (w, v)


def _checked_range(kind: str, select_range: ArrayLike | None) -> list:
    bounds = np.asarray(select_range)
    if bounds.shape != (2,) or not bounds[0] <= bounds[1]:
        raise ValueError("select_range must be two numbers in nondecreasing order")
    if kind == "i" and bounds.dtype.kind not in "iu":
        raise ValueError(f"with select='i', select_range must hold integers, got {bounds.dtype}")
    return bounds.tolist()


def _by_index(w: Array, low: int, high: int) -> slice:
    if low < 0 or high >= w.shape[-1]:
        raise ValueError(f"select_range ({low}, {high}) is out of bounds for n = {w.shape[-1]}")
    return slice(low, high + 1)


def _by_value(w: Array, low: float, high: float) -> slice:
    starts, stops = (set((w <= bound).sum(-1).ravel().tolist()) for bound in (low, high))
    if len(starts) > 1 or len(stops) > 1:
        raise ValueError("select='v' picks different eigenvalue indices across the batch")
    return slice(min(starts, default=0), min(stops, default=0))
