"""Judges of the stages around the tree, and of a whole solution."""

from collections.abc import Sequence

import numpy as np

from stedc.constants import precision
from stedc.records import Array, Scaled, Solved, Sorted, Torn
from stedc.reference import ratios
from stedc.reference.checks.judges.errors import (
    Errors,
    Ratio,
    ascends,
    block_error,
    dense_tridiagonal,
    differ_by_phases,
    eps_of,
    holds,
    is_permutation,
    orthogonality,
    per_size,
    worst,
)
from stedc.reference.checks.judges.truth import Truth, true_spectrum
from stedc.reference.extended import Extended, difference, extend, rounded
from stedc.reference.ratios import widen
from stedc.status import Solution


def scale(a: Array, scaled: Scaled) -> Errors:
    """For finite a with both triangles filled."""
    parts, found = (widen(x).reshape(len(a), -1).view(np.float64) for x in (a, scaled.a))
    top = 2.0 ** precision(a.dtype).reduction_exponent
    largest, lift = np.abs(found).max(axis=1), 2.0 ** precision(a.dtype).penalty_exponent
    largest /= np.where(largest < top, top, top * lift)
    return {
        "entries": worst(found - np.ldexp(parts, -scaled.exponent[:, None])) / (top * eps_of(a)),
        "invariants": holds(largest < 1, (largest >= 0.5) | ~parts.any(axis=1), scaled.info == 0),
    }


def sort_rows(a: Array, ordered: Sorted) -> Errors:
    """Any order of the rows is sound, if the columns follow it."""
    if not is_permutation(ordered.rows):
        return {"invariants": holds(False)}
    by_rows = np.take_along_axis(a, ordered.rows[:, :, None], axis=1)
    expected = np.take_along_axis(by_rows, ordered.rows[:, None], axis=2)
    return {"invariants": holds(ordered.a == expected)}


def restore_rows(v: Array, rows: Array, restored: Array) -> Errors:
    found = np.take_along_axis(restored, rows[:, :, None].clip(0, v.shape[1] - 1), axis=1)
    return {"invariants": holds((found == v) | np.isnan(v))}


def tridiagonalize(a: Array, d: Array, e: Array, q: Array, truth: Truth = true_spectrum) -> Errors:
    """For scaled a, and Q as explicit matrices. Only the eigenvalues do not depend on `q.apply`."""
    return similarity(a, dense_tridiagonal(d, e), q, truth)


def similarity(a: Array, t: Array, q: Array, truth: Truth = true_spectrum) -> Errors:
    """A = Q T Qᴴ in the precision of Q, for scaled a and any Hermitian t in double precision."""
    eps, wide = eps_of(q), widen(a)
    a, t = extend(a, q), extend(t, q)
    expected = truth(a)
    largest = abs(rounded(expected)).max(axis=1, keepdims=True)
    moved = difference(truth(t), expected) / np.maximum(largest, float(np.finfo(float).tiny))
    return {
        "residual": block_error(difference(a @ q, extend(q) @ t), wide, eps),
        "orthogonality": orthogonality(q),
        "eigenvalues": per_size(moved, q.shape[1], eps),
    }


def back_transform(q: Array, z: Array, product: Array) -> Errors:
    """`q.apply(z)` beside a product with the explicit Q."""
    error = ratios.norm(difference(product, extend(q) @ z))
    return {"product": per_size(error, q.shape[1], eps_of(q))}


def finish(solved: Solved, scalings: Sequence[Scaled | Torn], solution: Solution) -> Errors:
    """For matrices that did not fail. Scaling back is exact, short of underflow.

    A vector may be turned by a sign or a phase. Whether it is oriented is not judged, since a
    `finish` of one's own is free to leave that.
    """
    exponent = sum(scaling.exponent[:, None] for scaling in scalings)
    error = np.ldexp(widen(solution.w), -exponent) - solved.w
    return {
        "eigenvalues": per_size(error, solved.w.shape[1], eps_of(solved.w)),
        "invariants": holds(differ_by_phases(solution.v, solved.v), solution.info == 0),
    }


def eigenpairs(a: Array, w: Array, v: Array, truth: Truth = true_spectrum) -> Errors:
    """The accuracy contract, for a with both triangles filled."""
    return _contract(ratios.residual(a, w, v), w, v, truth(extend(a, w)))


def tridiagonal_eigenpairs(
    d: Array, e: Array, w: Array, v: Array, truth: Truth = true_spectrum
) -> Errors:
    expected = truth(extend(dense_tridiagonal(d, e), w))
    return _contract(ratios.tridiagonal_residual(d, e, w, v), w, v, expected)


def _contract(residual: Array, w: Array, v: Array, expected: Extended) -> Errors:
    n = w.shape[-1]
    return {
        "residual": Ratio(residual, n),
        "orthogonality": orthogonality(v),
        "eigenvalues": Ratio(ratios.eigenvalue_error(w, expected), n),
        "invariants": holds(ascends(w)),
    }
