"""The spelling of `scipy.linalg`."""

from numpy.typing import ArrayLike

from stedc.arrays import as_floating, namespace
from stedc.drivers import sbevd, stevd
from stedc.records import Array
from stedc.selection import between, checked_selection
from stedc.status import NOT_FINITE, Solution

_DRIVERS = ("auto", "stemr", "sterf", "stebz", "stev", "stevd")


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
    indices, values = checked_selection(select, select_range)
    solution = stevd(d, e, vectors=not eigvals_only, subset_by_index=indices, device=device)
    if check_finite and (solution.info == NOT_FINITE).any():
        raise ValueError("d and e must not contain infs or NaNs")
    return _result(solution, values)


def eig_banded(
    a_band: Array,
    lower: bool = False,
    eigvals_only: bool = False,
    overwrite_a_band: bool = False,
    select: str = "a",
    select_range: ArrayLike | None = None,
    max_ev: int = 0,
    check_finite: bool = True,
    *,
    device: str | None = None,
) -> Array | tuple[Array, Array]:
    """Eigenpairs `(w, v)` of real symmetric or complex Hermitian band matrices, as in SciPy.

    a_band is (..., b + 1, n). It holds A[i, j] at [b + i - j, j] for i <= j, or, if `lower`, at
    [i - j, j] for i >= j. Only `check_finite` reads the corner that this leaves unused. `select`
    and `device` are those of `eigh_tridiagonal`. The input is never changed and the results size
    themselves, so `overwrite_a_band` and `max_ev` have no effect.
    """
    indices, values = checked_selection(select, select_range)
    a_band = as_floating(a_band)
    if check_finite and not namespace(a_band).isfinite(a_band).all():
        raise ValueError("a_band must not contain infs or NaNs")
    solution = sbevd(
        a_band, lower=lower, vectors=not eigvals_only, subset_by_index=indices, device=device
    )
    return _result(solution, values)


def eigvals_banded(
    a_band: Array,
    lower: bool = False,
    overwrite_a_band: bool = False,
    select: str = "a",
    select_range: ArrayLike | None = None,
    check_finite: bool = True,
    *,
    device: str | None = None,
) -> Array:
    """The eigenvalues of `eig_banded` alone."""
    return eig_banded(
        a_band,
        lower,
        eigvals_only=True,
        overwrite_a_band=overwrite_a_band,
        select=select,
        select_range=select_range,
        check_finite=check_finite,
        device=device,
    )


def _result(solution: Solution, values: tuple[float, float] | None) -> Array | tuple[Array, Array]:
    w, v, _ = solution.check()
    if values is not None:
        wanted = between(w, *values)
        w, v = w[..., wanted].copy(), None if v is None else v[..., wanted].copy()
    return w if v is None else (w, v)
