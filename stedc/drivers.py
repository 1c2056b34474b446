"""The drivers: any batch shape, on any device, with a status per matrix."""

from collections.abc import Sequence
from math import prod

import numpy as np

from stedc import bands, pipeline
from stedc.arrays import as_floating, device_of, is_overwritable, move, namespace
from stedc.dispatch import choose_stages, deliver, run
from stedc.records import MAX_BANDWIDTH, Array
from stedc.selection import checked_subset
from stedc.stages import Stages
from stedc.status import Solution


def syevd(
    a: Array,
    *,
    lower: bool = True,
    vectors: bool = True,
    subset_by_index: Sequence[int] | None = None,
    overwrite_a: bool = False,
    stages: Stages | None = None,
    device: str | None = None,
) -> Solution:
    """Eigenvalues and eigenvectors of real symmetric or complex Hermitian matrices.

    Args:
        a: (..., n, n), a NumPy or CuPy array of any strides.
        lower: read the lower triangle; otherwise the upper. The other is never read.
        vectors: whether to compute `v`; otherwise it is None.
        subset_by_index: (lo, hi) for the k = hi - lo + 1 eigenpairs with lo <= index <= hi,
            counted from 0 in ascending order; by default all k = n.
        overwrite_a: allow `a`, both triangles, to serve as workspace. Otherwise it is not changed,
            and neither is an array that is read-only or whose entries share memory.
        stages: the stages to run, in place of the stock ones of the device.
        device: "cpu" or "cuda"; by default, where `a` lives.

    Returns:
        `w` (..., k), `v` (..., n, k) and `info` (...), where `a` lives. With a CuPy array the call
        does not wait for the GPU. A bad matrix raises nothing until `check()` is called.
    """
    a = as_floating(a)
    if a.ndim < 2 or a.shape[-1] != a.shape[-2]:
        raise np.linalg.LinAlgError(f"expected square matrices (..., n, n), got shape {a.shape}")
    n = a.shape[-1]
    subset = checked_subset(subset_by_index, n)
    overwrite = bool(overwrite_a) and is_overwritable(a)
    chosen = choose_stages(a, stages, device)

    def solve() -> Solution:
        flat = move(a, chosen.device).reshape(-1, n, n)
        options = bool(lower), bool(vectors), chosen, subset, overwrite
        return run(chosen, pipeline.solve_dense, [flat], *options)

    return deliver(solve, a, a.shape[:-1], vectors, subset)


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
        options = bool(vectors), chosen, subset
        return run(chosen, pipeline.solve_tridiagonal, [flatten(d), flatten(e)], *options)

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

    They enter the reduction at its second stage. A band too wide for that is solved as dense.
    """
    a_band = as_floating(a_band)
    if a_band.ndim < 2 or (a_band.shape[-2] == 0 and a_band.shape[-1] > 0):
        raise ValueError(f"expected band matrices (..., b + 1, n), got shape {a_band.shape}")
    *batch, width, n = a_band.shape
    subset = checked_subset(subset_by_index, n)
    chosen = choose_stages(a_band, stages, device)

    def solve() -> Solution:
        band = bands.by_columns(move(a_band, chosen.device).reshape(-1, width, n), lower)
        options = bool(vectors), chosen, subset
        if band.shape[2] - 1 <= MAX_BANDWIDTH:
            solution = run(chosen, pipeline.solve_band, [band], *options)
        else:
            a = bands.lower_triangles(band)
            solution = run(chosen, pipeline.solve_dense, [a], True, *options, True)
        if vectors and not lower and band.dtype.kind == "c":  # that was the conjugate matrix
            namespace(solution.v).conjugate(solution.v, out=solution.v)
        return solution

    return deliver(solve, a_band, (*batch, n), vectors, subset)
