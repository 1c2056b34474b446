"""One merge as a solver of its own: a diagonal matrix plus a term of rank one.

Array calls bring the problem to the form that `order` gives a merge: real, scaled, with ascending
poles and a positive rho. The stages do the rest.
"""

from math import prod

import numpy as np

from stedc import pipeline
from stedc.api.operands import flat_batch
from stedc.api.results import deliver
from stedc.arrays import as_floating, device_of, move, namespace, real_dtype, widen
from stedc.backends import choose_stages
from stedc.records import Array, RankOne, Scaled, Solved, Spectrum
from stedc.stages import Stages
from stedc.status import Solution
from stedc.tree.tear import smallest_torn

_OF_ZERO = -5000  # an exponent below that of any rho z zᴴ


def eigh_rank_one(
    d: Array,
    z: Array,
    rho: Array,
    *,
    basis: Array | None = None,
    eigvals_only: bool = False,
    stages: Stages | None = None,
    device: str | None = None,
) -> Array | tuple[Array, Array]:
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
    given = {"d": d, "z": z, "rho": rho} | ({} if basis is None else {"basis": basis})
    arrays = {name: as_floating(x) for name, x in given.items()}
    d, batch = arrays["d"], _checked_batch(**arrays)
    n, vectors, chosen = d.shape[-1], not eigvals_only, choose_stages(d, stages, device)
    dtype = np.result_type(*(x.dtype for name, x in arrays.items() if name != "rho"))

    def flat(name: str, axes: int) -> Array:
        x = flat_batch(arrays[name], batch, chosen.device, axes)
        if not namespace(x).isfinite(x).all():
            raise ValueError(f"{name} must not contain infs or NaNs")
        return x

    @np.errstate(under="ignore")
    def solve() -> Solution:
        q = None if basis is None else flat("basis", 2)
        return _solve(flat("d", 1), flat("z", 1), flat("rho", 0), q, dtype, vectors, chosen)

    like = move(np.empty(0, dtype), device_of(d)) if prod((*batch, n)) == 0 else d
    w, v, _ = deliver(solve, like, (*batch, n), vectors, None).check()
    return (w, v) if vectors else w


def _checked_batch(d: Array, z: Array, rho: Array, basis: Array = None) -> tuple[int, ...]:
    if "c" in (d.dtype.kind, rho.dtype.kind):
        raise TypeError("d and rho must be real")
    if d.ndim == 0 or z.shape[-1:] != d.shape[-1:]:
        raise ValueError(f"d and z must both be (..., n), got shapes {d.shape} and {z.shape}")
    n, batches = d.shape[-1], {"d": d.shape[:-1], "z": z.shape[:-1], "rho": rho.shape}
    if basis is not None:
        if basis.shape[-2:] != (n, n):
            raise ValueError(
                f"basis must hold all eigenvectors, (..., {n}, {n}), got {basis.shape}"
            )
        batches["basis"] = basis.shape[:-2]
    try:
        return np.broadcast_shapes(*batches.values())
    except ValueError:
        raise ValueError(f"the batch dimensions do not broadcast: {batches}") from None


def _solve(
    d: Array, z: Array, rho: Array, q: Array | None, dtype: np.dtype, vectors: bool, stages: Stages
) -> Solution:
    """For a flat batch. The O(n) work is in double precision, on numbers near 1."""
    xp, real = namespace(d), real_dtype(dtype)
    (d, of_d), (z, of_z), (rho, of_rho) = (_normalized(widen(x)) for x in (d, z, rho[:, None]))
    if q is not None:
        z = widen(_coordinates(z.astype(dtype), q))
    z, phases = abs(z), _phases(z)
    length = xp.sqrt((z * z).sum(axis=1, keepdims=True))
    rho, of_term = _normalized(rho * length**2)
    of_term = xp.maximum(of_term + of_rho + 2 * of_z, _OF_ZERO)
    exponent = xp.maximum(of_d, of_term)

    # With a negative rho, it is the negated matrix that is solved.
    falls = rho < 0
    poles, rho = (
        xp.ldexp(xp.where(falls, -d, d), of_d - exponent),
        xp.ldexp(rho, of_term - exponent),
    )
    rho = abs(rho[:, 0]) * (abs(rho[:, 0]) > smallest_torn(real))
    z = xp.where(length > 0, z, z.shape[1] ** -0.5) / xp.where(length > 0, length, 1)
    w, v, converged = _merge(poles.astype(real), z.astype(real), rho.astype(real), vectors, stages)

    w = xp.where(falls, -w[:, ::-1], w)
    if v is not None:
        v = xp.where(falls[:, :, None], v[:, :, ::-1], v) * phases.astype(dtype)[:, :, None]
        v = v if q is None else q.astype(dtype, copy=False) @ v
    reach = 2 * (np.finfo(real).maxexp - 2)  # of `finish`; any more overflows or underflows alike
    exponent = xp.clip(exponent[:, 0], -reach, reach).astype(np.int32)
    solved = Solved(
        xp.ascontiguousarray(w), None if v is None else xp.ascontiguousarray(v), converged
    )
    return stages.finish(solved, (Scaled(w, exponent, xp.zeros_like(exponent)),))


def _merge(poles: Array, z: Array, rho: Array, vectors: bool, stages: Stages) -> Solved:
    """For entries below 1, z of norm 1, and rho not negative: a tree of one merge, of n leaves."""
    xp, (batch, n), real = namespace(z), z.shape, z.dtype
    source = xp.argsort(poles, axis=1)
    poles, z = (xp.take_along_axis(x, source, axis=1) for x in (poles, z))
    fields = poles, z, rho, xp.zeros((batch, 2, n), real), source.astype(np.int32)
    # No merge lies below or above, so end rows and halves are only there to have their shapes.
    half = 2 * batch, (n + 1) // 2
    halves = Spectrum(
        xp.zeros(half, real), xp.zeros((half[0], 2, half[1]), real), xp.ones(half[0], np.int32)
    )
    spectrum, merge = pipeline.solve_update(
        halves, RankOne(*map(xp.ascontiguousarray, fields)), stages
    )
    v = stages.select([merge], xp.ones((batch * n, 1, 1), real), slice(0, n)) if vectors else None
    return Solved(spectrum.w, v, spectrum.converged)


def _coordinates(z: Array, q: Array) -> Array:
    """Qᴴ z, for z (batch, n) with entries below 1. Going back shows a Q that is not unitary."""
    xp, bound = namespace(z), float(np.finfo(q.dtype).eps) ** 0.5
    probe = xp.broadcast_to(xp.cos(xp.arange(z.shape[1]) ** 2.0).astype(z.dtype), z.shape)
    rows, q = xp.stack([z, probe], axis=1), q.astype(z.dtype, copy=False)
    with np.errstate(over="ignore", invalid="ignore"):
        coordinates = (rows.conj() @ q).conj()
        error = abs(coordinates @ q.swapaxes(1, 2) - rows).max()
    if not error <= bound:
        raise ValueError(f"basis must be unitary, but Q Qᴴ moves a vector by {float(error):.2g}")
    return coordinates[:, 0]


def _normalized(x: Array) -> tuple[Array, Array]:
    """Wide rows as (y, exponent (batch, 1)), with x = y * 2**exponent and parts below 1."""
    xp, parts = namespace(x), x.view(np.float64)
    largest = abs(parts).max(axis=1, keepdims=True)
    exponent = xp.frexp(largest)[1]
    y = xp.ascontiguousarray(xp.ldexp(parts, -exponent)).view(x.dtype)
    return y, xp.where(largest > 0, exponent, _OF_ZERO).astype(np.int32)


def _phases(z: Array) -> Array:
    """z / |z|, or 1 where z is so small that it deflates anyway."""
    xp, size = namespace(z), abs(z)
    counts = size > np.finfo(size.dtype).tiny ** 0.5
    return xp.where(counts, z, 1) / xp.where(counts, size, 1)
