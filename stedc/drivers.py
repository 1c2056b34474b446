"""The project's own spelling: a status for each matrix, and mostly no wait for the GPU."""

from collections.abc import Sequence
from math import inf, prod
from numbers import Real

from stedc.arrays import check_matrices, check_square
from stedc.factors import Factor
from stedc.interop.dispatch import driver, is_constant, spelling
from stedc.interop.libraries import as_operand
from stedc.operation import Bound, Call
from stedc.pipeline import Wanted
from stedc.records import Array, Subset, Tolerance
from stedc.selection import checked_subset
from stedc.solvers.band import BAND
from stedc.solvers.dense import DENSE
from stedc.solvers.linear import FACTORED_LINEAR, LINEAR, System
from stedc.solvers.pencil import FACTOR, FACTORED, PENCIL, SHIFTED
from stedc.solvers.rank_one import RANK_ONE
from stedc.solvers.svd import SVD
from stedc.solvers.tridiagonal import TRIDIAGONAL
from stedc.stages import Stages
from stedc.status import LinearSolution, SingularSolution, Solution
from stedc.svd_pipeline import WantedTriplets


@driver
def syevd(
    a: Array,
    *,
    lower: bool = True,
    vectors: bool = True,
    subset_by_index: Sequence[int] | None = None,
    overwrite_a: bool = False,
    symmetry_atol: float | None = None,
    symmetry_rtol: float | None = None,
    stages: Stages | None = None,
    device: str | None = None,
) -> Bound[Solution]:
    """Eigenvalues and eigenvectors of real symmetric or complex Hermitian matrices.

    Args:
        a: (..., n, n), a NumPy, CuPy, torch, other DLPack or Dask array of any strides.
        lower: read the lower triangle; otherwise the upper. Only a tolerance reads the other.
        vectors: whether to compute `v`; otherwise it is None.
        subset_by_index: (lo, hi) for the k = hi - lo + 1 eigenpairs with lo <= index <= hi,
            counted from 0 in ascending order; by default all k = n.
        overwrite_a: allow `a`, both triangles, to serve as workspace. Otherwise it is not changed,
            and neither is an array that is read-only or whose entries share memory.
        symmetry_atol, symmetry_rtol: if either is given, a matrix fails with `info` -2 unless
            max|a - aᴴ| <= symmetry_atol + symmetry_rtol * max|a|. A missing one counts as 0.
        stages: the stages to run, in place of the stock ones of the device.
        device: "cpu" or "cuda"; by default, where `a` lives.

    Returns:
        `w` (..., k), `v` (..., n, k) and `info` (...), where `a` lives. With a CuPy array the call
        does not wait for the GPU. A bad matrix raises nothing until `check()` is called.
    """
    a, tolerance = as_operand(a), _tolerance(symmetry_atol, symmetry_rtol)
    wanted = Wanted(bool(lower), bool(vectors), _subset(subset_by_index, a), tolerance)
    return Bound(Call(DENSE, wanted, stages, device, False, (True,) if overwrite_a else ()), (a,))


@driver
def gesdd(
    a: Array,
    *,
    full_matrices: bool = True,
    vectors: bool = True,
    subset_by_index: Sequence[int] | None = None,
    overwrite_a: bool = False,
    stages: Stages | None = None,
    device: str | None = None,
) -> Bound[SingularSolution]:
    """The singular value decomposition a = u diag(s) vh of real or complex matrices.

    Args:
        a: (..., m, n), a NumPy, CuPy, torch, other DLPack or Dask array of any strides.
        full_matrices: return square `u` and `vh`. Otherwise, and always with a subset, they are
            thin: they hold only the vectors of the k singular values in `s`.
        vectors: whether to compute `u` and `vh`; otherwise they are None.
        subset_by_index: (lo, hi) for the k = hi - lo + 1 triplets with lo <= index <= hi, counted
            from 0 at the largest singular value; by default all k = min(m, n).
        overwrite_a, stages, device: as in `syevd`.

    Returns:
        `u`, descending `s` (..., k), `vh` and `info` (...), where `a` lives. With a CuPy array the
        call does not wait for the GPU. A bad matrix raises nothing until `check()` is called.
    """
    a = as_operand(a)
    subset = checked_subset(subset_by_index, min(check_matrices(tuple(a.shape))), "singular value")
    full = bool(full_matrices) and bool(vectors) and subset_by_index is None
    wanted = WantedTriplets(bool(vectors), full, subset)
    return Bound(Call(SVD, wanted, stages, device, False, (True,) if overwrite_a else ()), (a,))


@driver
def sygvd(
    a: Array,
    b: Array | Factor,
    *,
    type: int = 1,
    sigma: float | None = None,
    lower: bool = True,
    vectors: bool = True,
    subset_by_index: Sequence[int] | None = None,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    symmetry_atol: float | None = None,
    symmetry_rtol: float | None = None,
    stages: Stages | None = None,
    device: str | None = None,
) -> Bound[Solution]:
    """`syevd` for pencils of Hermitian A and positive definite B.

    Args:
        a, b: (..., n, n). Their batch dimensions broadcast, and a single B is factored once.
            `b` may also be what `stedc.factor` returned.
        type: 1 for A v = w B v, 2 for A B v = w v, or 3 for B A v = w v.
        sigma: for type 1, a number below every eigenvalue, so that A - sigma B is positive
            definite. B need then only be semidefinite, and a freedom without mass gives an
            eigenvalue of +inf with a zero vector.
        overwrite_b: as `overwrite_a`. `lower` and the tolerances hold for both matrices.

    Returns:
        `w`, `v` and `info` where `a` lives, with Vᴴ B V = I, or Vᴴ B⁻¹ V = I for type 3. An `info`
        of k > 0 says that the leading minor of order k of B is not positive definite.
    """
    if type not in (1, 2, 3):
        raise ValueError(f"type must be 1, 2 or 3, got {type!r}")
    a, tolerance = as_operand(a), _tolerance(symmetry_atol, symmetry_rtol)
    subset, is_factor = _subset(subset_by_index, a), isinstance(b, Factor)
    wanted = Wanted(bool(lower), bool(vectors), subset, tolerance, type=int(type))
    overwrite = bool(overwrite_a), bool(overwrite_b) and not is_factor
    call = Call(PENCIL, wanted, stages, device, False, overwrite if any(overwrite) else ())
    if sigma is not None:
        if type != 1:
            raise ValueError(f"sigma serves pencils of type 1 only, got type {type}")
        if is_factor:
            raise ValueError("sigma needs B itself, not a factor, since it factors A - sigma B")
        call = Call(SHIFTED, wanted._replace(sigma=_finite("sigma", sigma)), stages, device)
    if not isinstance(b, Factor):
        return Bound(call, (a, as_operand(b)))
    if b.rcond is not None and type != 1:
        raise ValueError(f"a factor with rcond serves pencils of type 1 only, got type {type}")
    call = call._replace(operation=FACTORED, options=wanted._replace(rcond=b.rcond))
    return Bound(call, (a, *b.parts_for("a", a)))


@spelling
def factor(
    b: Array, *, rcond: float | None = None, lower: bool = True, device: str | None = None
) -> Bound[Factor]:
    """Factor the B of pencils once, to pass as `b` to `sygvd`, `eigh`, `eigvalsh` or a `Plan`.

    Without `rcond`, it also serves as the `a` of `posv`.

    Args:
        b: (..., n, n), Hermitian and positive definite or, with `rcond`, semidefinite.
        rcond: drop the eigenvectors of B whose eigenvalues are at most this times its largest
            (canonical orthogonalisation). A solve then returns `rank` pairs, followed by
            eigenvalues of +inf with zero vectors. By default nothing is dropped. A solve
            fails unless A is small in the dropped directions too: otherwise use `sigma`.
        lower, device: as in `syevd`.

    Returns:
        The factor, where `b` lives, with a `rank` and an `info` for each matrix. Only its `check()`
        waits for the GPU or raises for a bad matrix.
    """
    if rcond is not None:
        if isinstance(rcond, bool) or not isinstance(rcond, Real) or not 0 <= float(rcond) < 1:
            raise ValueError(f"rcond must be None or a number in [0, 1), got {rcond!r}")
        rcond = float(rcond)
    call = Call(FACTOR, Wanted(bool(lower), rcond=rcond), None, device)
    return Bound(call, (as_operand(b),), lambda parts: Factor(parts, rcond))


@driver
def posv(
    a: Array | Factor,
    b: Array,
    *,
    lower: bool = True,
    diagonal_shift: float = 0.0,
    symmetry_atol: float | None = None,
    symmetry_rtol: float | None = None,
    device: str | None = None,
) -> Bound[LinearSolution]:
    """Solve (A + diagonal_shift * I) x = b by Cholesky's method. The inputs are not changed.

    Args:
        a: (..., n, n), Hermitian, and positive definite once it is shifted. Or what
            `stedc.factor` returned without `rcond`, which takes no shift and no tolerance.
        b: (n,) or (..., n, k), as in `numpy.linalg.solve`. Batch dimensions broadcast.
        lower, symmetry_atol, symmetry_rtol, device: as in `syevd`.

    Returns:
        `x` (..., n) or (..., n, k), and `info` (...), where `a` lives. An `info` of k > 0 says that
        the leading minor of order k is not positive definite. Only `check()` waits or raises.
    """
    b, shift = as_operand(b), _finite("diagonal_shift", diagonal_shift)
    system = System(bool(lower), shift, _tolerance(symmetry_atol, symmetry_rtol))
    if not isinstance(a, Factor):
        operation, of_a = LINEAR, [as_operand(a)]
    elif a.rcond is not None or shift or system.tolerance:
        raise ValueError("posv takes a factor only without rcond, diagonal_shift or a tolerance")
    else:
        operation, of_a = FACTORED_LINEAR, [*a.parts_for("b", b)]
    call = Call(operation, system, None, device)
    if b.ndim != 1:
        return Bound(call, (*of_a, b))
    return Bound(
        call, (*of_a, b[:, None]), lambda found: LinearSolution(found.x[..., 0], found.info)
    )


@spelling
def eigh_rank_one(
    d: Array,
    z: Array,
    rho: Array,
    *,
    basis: Array | None = None,
    eigvals_only: bool = False,
    stages: Stages | None = None,
    device: str | None = None,
) -> Bound[Array | tuple[Array, Array]]:
    """Eigenpairs `(w, v)` of diag(d) + rho z zᴴ, in O(n²). Batch dimensions broadcast.

    Args:
        d: (..., n), real, in any order and perhaps repeated.
        z: (..., n), real or complex, of any length and perhaps with zeros.
        rho: a real number of either sign, or one for each problem (...).
        basis: unitary Q (..., n, n), to solve Q diag(d) Qᴴ + rho z zᴴ instead. This updates the
            `(d, Q)` that `eigh` returned, and adds one matrix product.
        eigvals_only: return `w` alone, which needs O(n) memory.
        stages: supply `deflate`, `secular`, `weights`, `combine`, `select` and `finish`.
        device: "cpu" or "cuda"; by default, where `d` lives.

    Returns:
        Ascending `w` (..., n) and `v` (..., n, n), where `d` lives, in the common precision of `d`,
        `z` and `basis`. Errors are relative to max|d| + |rho| ‖z‖². The call waits for the GPU.
    """
    wanted = Wanted(vectors=not eigvals_only)
    call = Call(RANK_ONE, wanted, stages, device, raises=True, check_finite=True)
    rho = float(rho) if isinstance(rho, int) else rho  # which spares the GPU a conversion
    operands = *map(as_operand, (d, z, rho)), None if basis is None else as_operand(basis)
    return Bound(call, operands, pairs_of)


@driver
def stevd(
    d: Array,
    e: Array,
    *,
    vectors: bool = True,
    subset_by_index: Sequence[int] | None = None,
    stages: Stages | None = None,
    device: str | None = None,
) -> Bound[Solution]:
    """`syevd` for real tridiagonal matrices: diagonals d (..., n) and e (..., n - 1)."""
    d, e = as_operand(d), as_operand(e)
    wanted = Wanted(True, bool(vectors), _subset(subset_by_index, d, square=False))
    return Bound(Call(TRIDIAGONAL, wanted, stages, device), (d, e))


@spelling
def sbevd(
    a_band: Array,
    *,
    lower: bool = True,
    vectors: bool = True,
    subset_by_index: Sequence[int] | None = None,
    stages: Stages | None = None,
    device: str | None = None,
) -> Bound[Solution]:
    """`syevd` for band matrices (..., b + 1, n) in SciPy's storage. It waits for the GPU."""
    a_band = as_operand(a_band)
    wanted = Wanted(bool(lower), bool(vectors), _subset(subset_by_index, a_band, square=False))
    return Bound(Call(BAND, wanted, stages, device), (a_band,))


def pairs_of(solution: Solution) -> Array | tuple[Array, Array]:
    return solution.w if solution.v is None else (solution.w, solution.v)


def _subset(indices: Sequence[int] | None, a: Array, square: bool = True) -> Subset | None:
    if indices is None or not a.shape:  # which the operation refuses
        return None
    return checked_subset(indices, check_square(tuple(a.shape)) if square else a.shape[-1])


def _tolerance(atol: float | None, rtol: float | None) -> Tolerance | None:
    if atol is None and rtol is None:
        return None
    tolerance = float(atol or 0), float(rtol or 0)
    if not (0 <= tolerance[0] < inf and 0 <= tolerance[1] < inf):
        raise ValueError(
            f"symmetry_atol and symmetry_rtol must be finite and not negative, got {tolerance}"
        )
    return tolerance


def _finite(name: str, x: float) -> float:
    """An array of one entry counts as its number, unless that would lose a derivative."""
    if hasattr(x, "shape") and (prod(x.shape) != 1 or not is_constant(x)):
        raise TypeError(f"{name} must be one number, which is neither traced nor differentiated")
    if "complex" in str(getattr(x, "dtype", type(x))) or not -inf < float(x) < inf:
        raise ValueError(f"{name} must be real and finite, got {x!r}")
    return float(x)
