"""The spelling of `scipy.linalg`."""

from collections.abc import Callable, Sequence
from functools import partial

from numpy.typing import ArrayLike

from stedc.api.drivers import sbevd, stevd, syevd, sygvd
from stedc.api.factor import Factor
from stedc.api.selection import Selection, between, checked_selection, checked_subsets
from stedc.arrays import as_floating, namespace
from stedc.records import Array
from stedc.stages import Stages
from stedc.status import Solution

_STANDARD_DRIVERS = ("ev", "evd", "evr", "evx")
_PENCIL_DRIVERS = ("gv", "gvd", "gvx")
_TRIDIAGONAL_DRIVERS = ("auto", "stemr", "sterf", "stebz", "stev", "stevd")
_WITHOUT_SUBSETS = ("ev", "evd", "gv", "gvd", "sterf", "stev", "stevd")

# By dtype character: SciPy solves booleans and short integers in single precision, and rounds
# long doubles. All else is solved as by the drivers.
_SOLVED_AS = dict.fromkeys("?bBhH", "f") | {"g": "d", "G": "D"}


def eigh(
    a: Array,
    b: Array | Factor | None = None,
    *,
    lower: bool = True,
    eigvals_only: bool = False,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    type: int = 1,
    check_finite: bool = True,
    subset_by_index: Sequence[int] | None = None,
    subset_by_value: Sequence[float] | None = None,
    driver: str | None = None,
    sigma: float | None = None,
    stages: Stages | None = None,
    device: str | None = None,
) -> Array | tuple[Array, Array]:
    """Eigenpairs `(w, v)` of Hermitian matrices (..., n, n) or pencils, as in `scipy.linalg`.

    With a positive definite `b`, `type` 1 is a v = w b v, 2 is a b v = w v, and 3 is b a v = w v.
    `subset_by_index` keeps lo <= index <= hi, and `subset_by_value` keeps lo < w <= hi. Only
    `check_finite` reads the other triangle. Every `driver` that SciPy allows for the call is served
    by divide and conquer. `device` is "cpu" or "cuda"; by default, where `a` lives. `stages`
    run in place of the stock ones.

    `b` may also be what `stedc.factor` returned. Where the matrices of a batch have unequally many
    pairs in a range of values, the shorter results end in eigenvalues of +inf with zero vectors.
    """
    selection = checked_subsets(subset_by_index, subset_by_value)
    check_dense_driver(driver, selection, pencil=b is not None)
    a = _matrices("a", a, check_finite)
    solve: Callable[..., Solution] = syevd
    if b is None and sigma is not None:
        raise ValueError("sigma goes with b: it solves pencils whose B is singular")
    if b is not None:
        b = b if isinstance(b, Factor) else _matrices("b", b, check_finite)
        solve = partial(sygvd, b=b, type=type, sigma=sigma, overwrite_b=overwrite_b)
    solution = solve(
        a,
        lower=lower,
        vectors=not eigvals_only,
        subset_by_index=selection.indices if a.shape[-1] else None,
        overwrite_a=overwrite_a,
        stages=stages,
        device=device,
    )
    return _result(solution, selection)


def eigvalsh(
    a: Array,
    b: Array | Factor | None = None,
    *,
    lower: bool = True,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    type: int = 1,
    check_finite: bool = True,
    subset_by_index: Sequence[int] | None = None,
    subset_by_value: Sequence[float] | None = None,
    driver: str | None = None,
    sigma: float | None = None,
    stages: Stages | None = None,
    device: str | None = None,
) -> Array:
    """The eigenvalues of `eigh` alone."""
    return eigh(
        a,
        b,
        lower=lower,
        eigvals_only=True,
        overwrite_a=overwrite_a,
        overwrite_b=overwrite_b,
        type=type,
        sigma=sigma,
        check_finite=check_finite,
        subset_by_index=subset_by_index,
        subset_by_value=subset_by_value,
        driver=driver,
        stages=stages,
        device=device,
    )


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
    stages: Stages | None = None,
    device: str | None = None,
) -> Array | tuple[Array, Array]:
    """Eigenpairs `(w, v)` of real symmetric tridiagonal matrices, as in `scipy.linalg`.

    d is (..., n) and e is (..., n - 1). `select` is "a" for all pairs, "i" for the indices
    lo <= i <= hi of `select_range`, or "v" for the values lo < w <= hi. Every `lapack_driver` that
    SciPy allows for the call is served by divide and conquer at full accuracy, so `tol` has no
    effect. `device` is "cpu" or "cuda"; by default, where `d` lives. `stages` run in place of the
    stock ones.
    """
    selection = checked_selection(select, select_range)
    if not isinstance(lapack_driver, str):
        raise TypeError(f"lapack_driver must be a string, got {lapack_driver!r}")
    _check_driver("lapack_driver", lapack_driver, _TRIDIAGONAL_DRIVERS, selection)
    if lapack_driver == "sterf" and not eigvals_only:
        raise ValueError("lapack_driver 'sterf' cannot compute eigenvectors")
    d, e = _operand("d", d, check_finite), _operand("e", e, check_finite)
    solution = stevd(
        d,
        e,
        vectors=not eigvals_only,
        subset_by_index=selection.indices,
        stages=stages,
        device=device,
    )
    return _result(solution, selection)


def eigvalsh_tridiagonal(
    d: Array,
    e: Array,
    select: str = "a",
    select_range: ArrayLike | None = None,
    check_finite: bool = True,
    tol: float = 0.0,
    lapack_driver: str = "auto",
    *,
    stages: Stages | None = None,
    device: str | None = None,
) -> Array:
    """The eigenvalues of `eigh_tridiagonal` alone."""
    return eigh_tridiagonal(
        d,
        e,
        True,
        select,
        select_range,
        check_finite,
        tol,
        lapack_driver,
        stages=stages,
        device=device,
    )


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
    stages: Stages | None = None,
    device: str | None = None,
) -> Array | tuple[Array, Array]:
    """Eigenpairs `(w, v)` of real symmetric or complex Hermitian band matrices, as in SciPy.

    a_band is (..., b + 1, n). It holds A[i, j] at [b + i - j, j] for i <= j, or, if `lower`, at
    [i - j, j] for i >= j. Only `check_finite` reads the corner that this leaves unused. `select`,
    `stages` and `device` are those of `eigh_tridiagonal`. The input is never changed and the
    results size themselves, so `overwrite_a_band` and `max_ev` have no effect.
    """
    selection = checked_selection(select, select_range)
    a_band = _operand("a_band", a_band, check_finite)
    indices = selection.indices if a_band.shape[-1:] != (0,) else None
    solution = sbevd(
        a_band,
        lower=lower,
        vectors=not eigvals_only,
        subset_by_index=indices,
        stages=stages,
        device=device,
    )
    return _result(solution, selection)


def eigvals_banded(
    a_band: Array,
    lower: bool = False,
    overwrite_a_band: bool = False,
    select: str = "a",
    select_range: ArrayLike | None = None,
    check_finite: bool = True,
    *,
    stages: Stages | None = None,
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
        stages=stages,
        device=device,
    )


def check_dense_driver(driver: str | None, selection: Selection, pencil: bool) -> None:
    if driver is not None:
        _check_driver("driver", driver, _STANDARD_DRIVERS + _PENCIL_DRIVERS, selection)
        if (driver in _PENCIL_DRIVERS) != pencil:
            raise ValueError(f"driver {driver!r} {'takes no' if pencil else 'requires'} b")


def _check_driver(argument: str, name: str, known: tuple[str, ...], selection: Selection) -> None:
    if name not in known:
        raise ValueError(f"{argument} must be one of {known}, got {name!r}")
    if name in _WITHOUT_SUBSETS and selection != Selection():
        raise ValueError(f"{argument} {name!r} cannot compute subsets")


def _operand(name: str, x: Array, check_finite: bool) -> Array:
    """x in the dtype in which SciPy would solve it."""
    xp = namespace(x)
    x = xp.asarray(x)
    if x.dtype.kind == "O":
        raise ValueError(f"{name} must be a dense array of numbers, not sparse or of objects")
    x = as_floating(x.astype(_SOLVED_AS.get(x.dtype.char, x.dtype), copy=False))
    if check_finite and not xp.isfinite(x).all():
        raise ValueError(f"{name} must not contain infs or NaNs")
    return x


def _matrices(name: str, x: Array, check_finite: bool) -> Array:
    x = _operand(name, x, check_finite)
    if x.ndim < 2 or x.shape[-1] != x.shape[-2]:
        raise ValueError(f"{name} must hold square matrices (..., n, n), got shape {x.shape}")
    return x


def _result(solution: Solution, selection: Selection) -> Array | tuple[Array, Array]:
    w, v, _ = solution.check()
    if selection.values is not None:
        w, v = between(w, v, *selection.values)
    return w if v is None else (w, v)
