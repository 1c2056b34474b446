"""One merge as a solver of its own: a diagonal matrix plus a term of rank one.

Array calls bring the problem to the form that `order` gives a merge: real, scaled, with ascending
poles and a positive rho. The stages do the rest.
"""

import numpy as np

from stedc import dtypes, pipeline
from stedc.arrays import namespace, real_dtype, widen
from stedc.constants import NOT_FINITE, NOT_UNITARY
from stedc.operation import Operand, Operation, Spec
from stedc.pipeline import Wanted
from stedc.records import Array, RankOne, Scaled, Solved, Spectrum
from stedc.solvers.dense import eigenpairs
from stedc.stages import Stages
from stedc.status import Solution
from stedc.tree.tear import smallest_torn

_OF_ZERO = -5000  # an exponent below that of any rho z zᴴ


def solve(
    d: Array, z: Array, rho: Array, q: Array | None, wanted: Wanted, stages: Stages
) -> Solution:
    """The O(n) work is in double precision, on numbers near 1."""
    xp, dtype, real, vectors = namespace(d), z.dtype, real_dtype(z.dtype), wanted.vectors
    rows = d, z, rho[:, None]
    finite = xp.isfinite(xp.concatenate(rows, axis=1)).all(axis=1, keepdims=True)
    (d, of_d), (z, of_z), (rho, of_rho) = (_normalized(xp.where(finite, widen(x), 0)) for x in rows)
    info = xp.where(finite[:, 0], 0, NOT_FINITE)
    if q is not None:
        z, is_unitary = _coordinates(z.astype(dtype), q)
        info = xp.where(is_unitary | (info != 0), info, NOT_UNITARY)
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
        with np.errstate(over="ignore", invalid="ignore"):
            v = v if q is None else q @ v
    reach = 2 * (np.finfo(real).maxexp - 2)  # of `finish`; any more overflows or underflows alike
    exponent = xp.clip(exponent[:, 0], -reach, reach).astype(np.int32)
    solved = Solved(
        xp.ascontiguousarray(w), None if v is None else xp.ascontiguousarray(v), converged
    )
    solution = stages.finish(solved, (Scaled(w, exponent, xp.zeros_like(exponent)),))
    return stages.reject(solution, info.astype(np.int32))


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


def _coordinates(z: Array, q: Array) -> tuple[Array, Array]:
    """Qᴴ z, for z (batch, n) with entries below 1, and whether going back shows Q to be unitary."""
    xp, bound = namespace(z), float(np.finfo(q.dtype).eps) ** 0.5
    probe = xp.broadcast_to(xp.cos(xp.arange(z.shape[1]) ** 2.0).astype(z.dtype), z.shape)
    rows = xp.stack([z, probe], axis=1)
    with np.errstate(over="ignore", invalid="ignore"):
        coordinates = (rows.conj() @ q).conj()
        is_unitary = abs(coordinates @ q.swapaxes(1, 2) - rows).max(axis=(1, 2)) <= bound
    return widen(xp.where(is_unitary[:, None], coordinates[:, 0], 0)), is_unitary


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


def _results(wanted: Wanted, d: Spec, z: Spec, rho: Spec, basis: Spec | None) -> Solution:
    if dtypes.solved_as(rho.dtype).startswith("complex"):
        raise TypeError("rho must be real")
    if not d.shape or z.shape[-1:] != d.shape[-1:]:
        raise ValueError(f"d and z must both be (..., n), got shapes {d.shape} and {z.shape}")
    n = d.shape[-1]
    if basis is not None and basis.shape[-2:] != (n, n):
        raise ValueError(f"basis must hold all eigenvectors, (..., {n}, {n}), got {basis.shape}")
    return eigenpairs(wanted, n, z.dtype)


_OPERANDS = Operand("d", 1, "real"), Operand("z", 1), Operand("rho", 0, "own"), Operand("basis", 2)
RANK_ONE = Operation("eigh_rank_one", _OPERANDS, Wanted, _results, solve, waits=True)
