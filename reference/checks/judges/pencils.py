"""Judges of the stages of pencils, definite systems and symmetry checks."""

from functools import reduce
from math import prod
from operator import matmul

import numpy as np

from stedc.arrays import namespace
from stedc.constants import NOT_FINITE, NOT_HERMITIAN
from stedc.records import Array, Basis, Cholesky, Equilibrated, Inverted, Scaled
from stedc.reference.checks.judges.errors import (
    Errors,
    Ratio,
    ascends,
    differ_by_phases,
    eps_of,
    hermitian,
    holds,
    per_size,
    worst,
)
from stedc.reference.extended import adjoint, difference, extend
from stedc.reference.ratios import norm, pencil_residual, widen
from stedc.scaling.powers import times_power_of_two
from stedc.status import LinearSolution, Solution


def equilibrate(b: Array, found: Equilibrated) -> Errors:
    """For whole matrices. Nothing rounds, short of underflow."""
    diagonal = found.b.a.diagonal(0, 1, 2).real
    error = _scaled_by(b, found.rows, found.b)
    return {"error": max(error, holds(diagonal >= 0.25, diagonal < 1))}


def scale_sides(a: Array, rows: Array, type: int, found: Scaled) -> Errors:
    return {f"error, type {type}": _scaled_by(a, rows if type == 1 else -rows, found)}


def _scaled_by(given: Array, rows: Array, found: Scaled) -> float:
    power = rows[:, :, None] + rows[:, None] - found.exponent[:, None, None]
    error = _entrywise(found.a, times_power_of_two(widen(given), power))
    return max(error, holds(found.info == 0))


def scale_rows(y: Array, rows: Array, type: int, v: Array) -> Errors:
    expected = times_power_of_two(widen(y), (-rows if type == 3 else rows)[:, :, None])
    return {
        f"invariants, type {type}": holds(differ_by_phases(v, expected), v[:, 0] == abs(v[:, 0]))
    }


def cholesky(b: Array, factor: Cholesky) -> Errors:
    u = factor.u
    return {
        "backward error": _relative(difference(adjoint(extend(u)) @ u, b), [b], eps_of(b)),
        "triangular": holds(np.tril(u, -1) == 0, factor.info == 0),
    }


def standardize(a: Array, u: Array, type: int, c: Array) -> Errors:
    c = hermitian(c)
    factors, product = ([adjoint(u), c, u], a) if type == 1 else ([u, a, adjoint(u)], c)
    return {f"error, type {type}": _of_product(factors, product, eps_of(a))}


def recover(y: Array, u: Array, type: int, v: Array) -> Errors:
    factors, product = ([adjoint(u), y], v) if type == 3 else ([u, v], y)
    return {f"error, type {type}": _of_product(factors, product, eps_of(y))}


def finish_pencil(inner: Solution, a: Scaled, b: Scaled, type: int, solution: Solution) -> Errors:
    w_power = a.exponent - b.exponent if type == 1 else a.exponent + b.exponent
    v_power = b.exponent if type == 3 else -b.exponent
    w = np.ldexp(widen(inner.w), w_power[:, None])
    half, odd = v_power[:, None, None] // 2, v_power[:, None, None] % 2
    v = times_power_of_two(widen(inner.v) * np.sqrt(1 + odd), half)
    errors = [_entrywise(solution.w, w), _entrywise(solution.v, v), holds(solution.info == 0)]
    return {f"error, type {type}": max(errors)}


def truncate(spectrum: Solution, rcond: float, basis: Basis) -> Errors:
    w, q = widen(spectrum.w), widen(spectrum.v)
    kept, expected = w > rcond * w[:, -1:], np.zeros_like(q)
    for i, chosen in enumerate(kept):
        expected[i, :, : chosen.sum()] = q[i][:, chosen] / np.sqrt(w[i, chosen])
    return {
        "error": _entrywise(np.where(kept[:, None, ::-1], basis.x, 0), expected),
        "invariants": holds(basis.rank == kept.sum(axis=1), basis.info == 0),
    }


def project(a: Array, x: Array, rank: Array, c: Array) -> Errors:
    """The dropped directions must stand alone, and above the spectrum of the others."""
    dropped = np.arange(a.shape[1]) >= rank[:, None]
    planted = np.eye(a.shape[1], dtype=bool) & dropped[:, None]
    x = np.where(dropped[:, None], 0, x)
    rest = np.where(planted, 0, widen(c))
    above = c.diagonal(0, 1, 2).real > norm(rest)[:, None]
    alone = (rest == 0) | ~(dropped[:, None] | dropped[:, :, None])
    return {
        "error": _of_product([adjoint(x), a, x], rest, eps_of(a)),
        "invariants": holds(above | ~dropped, alone),
    }


def expand(y: Array, x: Array, v: Array) -> Errors:
    product = widen(x) @ widen(y)
    phase = np.sign((product.conj() * v).sum(axis=1, keepdims=True))
    return {
        "error": _of_product([x, y], v * phase.conj(), eps_of(y)),
        "invariants": holds(v[:, 0] == abs(v[:, 0])),
    }


def fill_dropped(before: Solution, rank: Array, first: int, after: Solution) -> Errors:
    """For the value +inf."""
    dropped = first + np.arange(before.w.shape[1]) >= rank[:, None]
    w, v = np.where(dropped, np.inf, before.w), np.where(dropped[:, None], 0, widen(before.v))
    return {"invariants": holds(after.w == w, after.v == v, after.info == before.info)}


def shift_pencil(a: Array, b: Array, sigma: float, shifted: Array) -> Errors:
    """Beside both terms, since the judge's own product is rounded."""
    a, b = np.tril(widen(a)), np.tril(sigma * widen(b))
    return {"error": _entrywise(np.tril(shifted), a - b, abs(a) + abs(b))}


def invert(spectrum: Solution, rank: int, sigma: float, inverted: Inverted) -> Errors:
    """For an unscaled B and all columns, where `rank` eigenvalues of C stand clear of 0."""
    (w, v, _), mu = inverted.solution, widen(spectrum.w)[:, ::-1][:, :rank]
    assert v is not None
    expected = widen(spectrum.v)[:, :, ::-1][:, :, :rank] / np.sqrt(mu)[:, None]
    return {
        "error": max(_entrywise(w[:, :rank], sigma + 1 / mu), _entrywise(v[:, :, :rank], expected)),
        "invariants": holds(inverted.rank == rank, inverted.info == 0, v[:, :, rank:] == 0),
    }


def eigenpairs(a: Array, b: Array, type: int, w: Array, v: Array) -> Errors:
    """The residual, and Vᴴ B V - I or, for type 3, Vᴴ B⁻¹ V - I. Both grow with B's condition."""
    n = w.shape[1]
    if type == 3:  # a step of refinement takes B⁻¹ V beyond the precision of the solve
        rough = np.linalg.solve(widen(b), widen(v))
        weighted = extend(rough, w) + np.linalg.solve(widen(b), difference(v, extend(b) @ rough))
    else:
        weighted = extend(b) @ v
    gram = difference(adjoint(extend(v)) @ weighted, namespace(w).eye(n))
    return {
        "residual": Ratio(pencil_residual(a, b, w, v, type), n),
        "orthogonality": per_size(norm(gram), n, eps_of(w)),
        "invariants": holds(ascends(w)),
    }


def beside(errors: Errors, allowed: Errors, n: int) -> Errors:
    """Errors in n eps, divided by those allowed where those are finite and above 1."""
    units = {name: x if 1 < x < np.inf else 1 for name, x in allowed.items()}
    return {name: Ratio(x / units[name], n * units[name]) for name, x in errors.items()}


def solve_definite(a: Array, b: Array, solution: LinearSolution) -> Errors:
    error = _relative(difference(extend(a) @ solution.x, b), [a, solution.x], eps_of(a))
    return {"residual": max(error, holds(solution.info == 0))}


def check_symmetry(a: Array, atol: float, rtol: float, info: Array) -> Errors:
    a = widen(a)
    skew, size = (abs(x).max(axis=(1, 2)) for x in (a - a.mT.conj(), a))
    return {"status": holds(info == np.where(skew > atol + rtol * size, NOT_HERMITIAN, 0))}


def reject(before: Solution, info: Array, after: Solution) -> Errors:
    hit = (info != 0) & (before.info != NOT_FINITE)
    conditions = [after.info == np.where(hit, info, before.info)]
    for old, new in zip(before[:2], after[:2], strict=True):
        assert old is not None and new is not None
        conditions += [np.isnan(new[hit]), np.array_equal(new[~hit], old[~hit], equal_nan=True)]
    return {"status": holds(*conditions)}


def _relative(error: Array, factors: list[Array], eps: float) -> Ratio:
    """‖error‖ / (n eps * the norms of the factors)."""
    return _over(error, prod(norm(widen(x)) for x in factors), eps)


def _of_product(factors: list[Array], found: Array, eps: float) -> Ratio:
    """‖F₁ F₂ … - found‖ / (n eps ‖|F₁| |F₂| …‖), which products and substitutions achieve.

    The factors' norms would allow more, by as much as the condition of B.
    """
    sums = namespace(found).ones((1, found.shape[1]))
    for factor in factors:
        sums = sums @ abs(widen(factor))
    product = reduce(matmul, factors[1:], extend(factors[0]))
    return _over(difference(product, found), sums.max(axis=(1, 2)), eps)


def _over(error: Array, size: Array, eps: float) -> Ratio:
    """0/0 is 0."""
    relative = norm(error) / np.maximum(size, float(np.finfo(float).tiny))
    return per_size(relative, error.shape[1], eps)


def _entrywise(found: Array, expected: Array, sizes: Array | None = None) -> float:
    """In units of each entry's rounding, or of the smallest normal number."""
    sizes = abs(expected) if sizes is None else sizes
    unit = np.maximum(eps_of(found) * sizes, float(np.finfo(found.dtype).tiny))
    return worst((found - expected) / unit)
