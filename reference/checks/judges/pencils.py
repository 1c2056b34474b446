"""Judges of the stages of pencils, definite systems and symmetry checks, on moderate entries."""

from math import prod

import numpy as np

from stedc.constants import NOT_FINITE, NOT_HERMITIAN
from stedc.records import Array, Cholesky, Equilibrated, Scaled
from stedc.reference.checks.judges.errors import (
    Errors,
    differ_by_phases,
    eps_of,
    hermitian,
    holds,
    worst,
)
from stedc.reference.ratios import norm, widen
from stedc.status import LinearSolution, Solution


def equilibrate(a: Array, b: Array, type: int, found: Equilibrated) -> Errors:
    """For whole matrices whose scaled entries stay normal numbers. Then nothing rounds."""
    both = 2.0 ** (found.rows[:, :, None] + found.rows[:, None])
    expected = a * (both if type == 1 else 1 / both), b * both
    errors = [
        _entrywise(x.a, y * 2.0 ** -x.exponent[:, None, None])
        for x, y in zip(found[:2], expected, strict=True)
    ]
    diagonal = found.b.a.diagonal(0, 1, 2).real
    errors.append(holds(diagonal >= 0.25, diagonal < 1, found.a.info == 0, found.b.info == 0))
    return {f"error, type {type}": max(errors)}


def scale_rows(y: Array, rows: Array, type: int, v: Array) -> Errors:
    expected = y * 2.0 ** (-rows if type == 3 else rows)[:, :, None]
    return {
        f"invariants, type {type}": holds(differ_by_phases(v, expected), v[:, 0] == abs(v[:, 0]))
    }


def cholesky(b: Array, factor: Cholesky) -> Errors:
    u = widen(factor.u)
    return {
        "backward error": _relative(u.mT.conj() @ u - b, [b], eps_of(b)),
        "triangular": holds(np.tril(u, -1) == 0, factor.info == 0),
    }


def standardize(a: Array, u: Array, type: int, c: Array) -> Errors:
    eps, u, c = eps_of(a), widen(u), widen(hermitian(c))
    factors, product = ((u.mT.conj(), c, u), a) if type == 1 else ((u, a, u.mT.conj()), c)
    difference = factors[0] @ factors[1] @ factors[2] - product
    return {f"error, type {type}": _relative(difference, list(factors), eps)}


def recover(y: Array, u: Array, type: int, v: Array) -> Errors:
    left, right, product = (u.mT.conj(), y, v) if type == 3 else (u, v, y)
    difference = widen(left) @ right - product
    return {f"error, type {type}": _relative(difference, [left, right], eps_of(y))}


def finish_pencil(inner: Solution, a: Scaled, b: Scaled, type: int, solution: Solution) -> Errors:
    w_power = a.exponent - b.exponent if type == 1 else a.exponent + b.exponent
    v_power = b.exponent if type == 3 else -b.exponent
    w = widen(inner.w) * 2.0 ** w_power[:, None]
    v = widen(inner.v) * np.sqrt(2.0 ** v_power[:, None, None])
    errors = [_entrywise(solution.w, w), _entrywise(solution.v, v), holds(solution.info == 0)]
    return {f"error, type {type}": max(errors)}


def solve_definite(a: Array, b: Array, solution: LinearSolution) -> Errors:
    x = widen(solution.x)
    return {"residual": max(_relative(a @ x - b, [a, x], eps_of(a)), holds(solution.info == 0))}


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


def _relative(difference: Array, factors: list[Array], eps: float) -> float:
    """‖difference‖ / (n eps * the norms of the factors), where 0/0 is 0."""
    unit = difference.shape[1] * eps * prod(norm(widen(x)) for x in factors)
    return worst(norm(difference) / np.maximum(unit, np.finfo(float).tiny))


def _entrywise(found: Array, expected: Array) -> float:
    """In units of each entry's rounding, or of the smallest normal number."""
    unit = np.maximum(eps_of(found) * abs(expected), np.finfo(found.dtype).tiny)
    return worst((found - expected) / unit)
