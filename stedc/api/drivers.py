"""The drivers: any batch shape, on any device, with a status per matrix."""

from collections.abc import Sequence
from math import isfinite, prod

import numpy as np

from stedc import pipeline
from stedc.api import bands
from stedc.api.factor import Factor
from stedc.api.operands import (
    checked_tolerance,
    checked_type,
    common_batch,
    converted,
    flat_batch,
    in_common_dtype,
    overlap,
    square,
)
from stedc.api.results import deliver
from stedc.api.selection import checked_subset
from stedc.arrays import as_floating, device_of, is_overwritable, move, namespace, on_device_of
from stedc.backends import choose_stages, run
from stedc.constants import MAX_BANDWIDTH
from stedc.records import Array
from stedc.scaling.finish import orient
from stedc.stages import Stages
from stedc.status import LinearSolution, Solution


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
) -> Solution:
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
    a = square(a)
    n = a.shape[-1]
    subset = checked_subset(subset_by_index, n)
    tolerance = checked_tolerance(symmetry_atol, symmetry_rtol)
    overwrite = bool(overwrite_a) and is_overwritable(a)
    chosen = choose_stages(a, stages, device)

    def solve() -> Solution:
        flat = move(a if a.ndim == 3 else a.reshape(-1, n, n), chosen.device)
        options = bool(lower), bool(vectors), chosen, subset, overwrite, tolerance
        return run(chosen, pipeline.solve_dense, [flat], *options)

    return deliver(solve, a, a.shape[:-1], vectors, subset)


def solve_checked(a: Array, lower: bool, vectors: bool, device: str | None) -> tuple[Array, Array]:
    """The (w, v) of `syevd`, or an error."""
    return syevd(a, lower=lower, vectors=vectors, device=device).check()[:2]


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
) -> Solution:
    """`syevd` for pencils of Hermitian A and positive definite B.

    Args:
        a, b: (..., n, n). Their batch dimensions broadcast, and a single B is factored once.
            `b` may also be what `stedc.factor` returned.
        type: 1 for A v = w B v, 2 for A B v = w v, or 3 for B A v = w v.
        overwrite_b: as `overwrite_a`. `lower` and the tolerances hold for both matrices.

    Returns:
        `w`, `v` and `info` where `a` lives, with Vᴴ B V = I, or Vᴴ B⁻¹ V = I for type 3. An `info`
        of k > 0 says that the leading minor of order k of B is not positive definite.
    """
    type, a = checked_type(type), square(a)
    if sigma is not None:
        if np.iscomplexobj(sigma) or not isfinite(sigma):
            raise ValueError(f"sigma must be real and finite, got {sigma!r}")
        if type != 1:
            raise ValueError(f"sigma serves pencils of type 1 only, got type {type}")
        if isinstance(b, Factor):
            raise ValueError("sigma needs B itself, not a factor, since it factors A - sigma B")
        sigma = float(sigma)
    if isinstance(b, Factor):
        solver, a = b.solver(type), converted(a, b.solving_dtype(a.dtype))
    else:
        a, b = in_common_dtype(a, square(b))
    batch, n = common_batch(a.shape, b.shape), a.shape[-1]
    subset = checked_subset(subset_by_index, n)
    tolerance = checked_tolerance(symmetry_atol, symmetry_rtol)
    chosen = choose_stages(a, stages, device)

    def may_overwrite(allowed: bool, x: Array, flat: Array) -> bool:
        return bool(allowed) and is_overwritable(x) and is_overwritable(flat) and not overlap(a, b)

    def solve() -> Solution:
        flat_a = flat_batch(a, batch, chosen.device)
        spare_a = may_overwrite(overwrite_a, a, flat_a)
        options = bool(lower), bool(vectors), type, chosen, subset, spare_a
        if isinstance(b, Factor):
            options = *options[:2], type if b.rcond is None else b.rcond, *options[3:]
            own = len(b.shape) - 2
            matrix, *rest = (flat_batch(x, batch, chosen.device, x.ndim - own) for x in b.inputs())
            inputs = [flat_a, converted(matrix, a.dtype), *rest]
            return run(chosen, solver, inputs, *options, tolerance)
        flat_b = flat_batch(b, batch, chosen.device)
        if sigma is not None:
            return run(
                chosen,
                pipeline.solve_shifted,
                [flat_a, flat_b],
                *options[:2],
                sigma,
                chosen,
                subset,
                tolerance,
            )
        spare_b = may_overwrite(overwrite_b, b, flat_b)
        return run(chosen, pipeline.solve_pencil, [flat_a, flat_b], *options, spare_b, tolerance)

    return deliver(solve, a, (*batch, n), vectors, subset)


def posv(
    a: Array,
    b: Array,
    *,
    lower: bool = True,
    diagonal_shift: float = 0.0,
    symmetry_atol: float | None = None,
    symmetry_rtol: float | None = None,
    device: str | None = None,
) -> LinearSolution:
    """Solve (A + diagonal_shift * I) x = b by Cholesky's method. The inputs are not changed.

    Args:
        a: (..., n, n), Hermitian, and positive definite once it is shifted.
        b: (n,) or (..., n, k), as in `numpy.linalg.solve`. Batch dimensions broadcast.
        lower, symmetry_atol, symmetry_rtol, device: as in `syevd`.

    Returns:
        `x` (..., n) or (..., n, k), and `info` (...), where `a` lives. An `info` of k > 0 says that
        the leading minor of order k is not positive definite. Only `check()` waits or raises.
    """
    a, b = in_common_dtype(square(a), as_floating(b))
    n, columns = a.shape[-1], b[:, None] if b.ndim == 1 else b
    if columns.shape[-2:-1] != (n,):
        raise ValueError(f"b must have shape ({n},) or (..., {n}, k), got {b.shape}")
    if np.iscomplexobj(diagonal_shift) or not isfinite(diagonal_shift):
        raise ValueError(f"diagonal_shift must be real and finite, got {diagonal_shift!r}")
    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    shape = (*batch, *b.shape[-2:])
    tolerance = checked_tolerance(symmetry_atol, symmetry_rtol)
    chosen = choose_stages(a, None, device)
    xp = namespace(a)
    with on_device_of(a):
        if prod(shape) == 0:
            return LinearSolution(xp.empty(shape, a.dtype), xp.zeros(batch, np.int32))
        inputs = [flat_batch(x, batch, chosen.device) for x in (a, columns)]
        options = bool(lower), float(diagonal_shift), chosen, tolerance
        solution = run(chosen, pipeline.solve_linear, inputs, *options)
        x, info = (move(part, device_of(a)) for part in solution)
    return LinearSolution(x.reshape(shape), info.reshape(batch))


def stevd(
    d: Array,
    e: Array,
    *,
    vectors: bool = True,
    subset_by_index: Sequence[int] | None = None,
    stages: Stages | None = None,
    device: str | None = None,
) -> Solution:
    """`syevd` for real tridiagonal matrices: diagonals d (..., n) and e (..., n - 1)."""
    d, e = as_floating(d), as_floating(move(e, device_of(d)))
    if "c" in (d.dtype.kind, e.dtype.kind):
        raise TypeError("d and e must be real")
    if d.ndim == 0 or e.ndim == 0:
        raise ValueError("d and e must have at least one dimension")
    n = d.shape[-1]
    if e.shape[-1] != max(n - 1, 0):
        raise ValueError(f"d ({n}) must have one more element than e ({e.shape[-1]})")
    batch = np.broadcast_shapes(d.shape[:-1], e.shape[:-1])
    d = d.astype(np.promote_types(d.dtype, e.dtype), copy=False)
    subset = checked_subset(subset_by_index, n)
    chosen = choose_stages(d, stages, device)

    def flatten(x: Array) -> Array:
        x = move(x, chosen.device)
        whole = namespace(x).broadcast_to(x, (*batch, x.shape[-1]))
        return whole.astype(d.dtype, order="C", copy=False).reshape(prod(batch), x.shape[-1])

    def solve() -> Solution:
        diagonals, options = [flatten(d), flatten(e)], (bool(vectors), chosen, subset)
        if n <= chosen.fused.ql_up_to:
            a = bands.lower_triangles_of(diagonals)
            return run(chosen, pipeline.solve_dense, [a], True, *options)
        return run(chosen, pipeline.solve_tridiagonal, diagonals, *options)

    return deliver(solve, d, (*batch, n), vectors, subset)


def sbevd(
    a_band: Array,
    *,
    lower: bool = True,
    vectors: bool = True,
    subset_by_index: Sequence[int] | None = None,
    stages: Stages | None = None,
    device: str | None = None,
) -> Solution:
    """`syevd` for band matrices (..., b + 1, n), in SciPy's lower or upper storage.

    They enter the reduction at its second stage. A band too wide for that is solved as dense, and
    so is a small one, which needs no tree. The call waits for the GPU.
    """
    a_band = as_floating(a_band)
    if a_band.ndim < 2 or (a_band.shape[-2] == 0 and a_band.shape[-1] > 0):
        raise ValueError(f"expected band matrices (..., b + 1, n), got shape {a_band.shape}")
    *batch, width, n = a_band.shape
    subset = checked_subset(subset_by_index, n)
    chosen = choose_stages(a_band, stages, device)

    def solve() -> Solution:
        band = bands.by_columns(move(a_band, chosen.device).reshape(-1, width, n), lower)
        xp, options = namespace(band), (bool(vectors), chosen, subset)
        # The reduction keeps small eigenvalues only if it starts at the large rows.
        rises = bands.rises(band)[:, None, None]
        if any_rises := bool(rises.any()):
            band = xp.ascontiguousarray(xp.where(rises, bands.mirrored(band), band))
        if band.shape[2] - 1 <= MAX_BANDWIDTH and n > chosen.fused.ql_up_to:
            w, v, info = run(chosen, pipeline.solve_band, [band], *options)
        else:
            a = bands.lower_triangles(band)
            w, v, info = run(chosen, pipeline.solve_from_corner, [a], True, False, *options, True)
        if vectors and any_rises:
            v = orient(xp.where(rises, v[:, ::-1].conj(), v))
        if vectors and not lower and band.dtype.kind == "c":  # that was the conjugate matrix
            xp.conjugate(v, out=v)
        return Solution(w, v, info)

    return deliver(solve, a_band, (*batch, n), vectors, subset)
