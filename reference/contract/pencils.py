"""The promises for a pencil's eigenpairs: see docs/pencils.md."""

from functools import partial
from typing import NamedTuple

import numpy as np
import scipy.linalg

from stedc.constants import precision
from stedc.records import Array
from stedc.reference.checks.judges.errors import worst
from stedc.reference.contract import exact
from stedc.reference.contract.bounds import Measure
from stedc.reference.contract.problem import Answer, Problem
from stedc.reference.lapack import drivers as lapack
from stedc.reference.ratios import LIMIT, norm, widen
from stedc.small import QL_UP_TO

ROUGHLY = 10  # the factor by which a falling diagonal may rise again


class StandardForm(NamedTuple):
    """In double precision, for B = Uᴴ U."""

    c: Array
    outer: float  # the norm of Uᴴ, or for type 2 of U⁻¹, which takes C's residual to the pencil's
    b_spectrum: Array  # of B scaled by its diagonal


def standard_form(problem: Problem) -> StandardForm | None:
    """None where B is singular to double precision, or C beyond its range."""
    h, s = exact.equilibrated(problem.b)
    try:
        u = scipy.linalg.cholesky(h)
    except (np.linalg.LinAlgError, ValueError):
        return None
    inverse = scipy.linalg.solve_triangular(u, np.eye(len(u)))
    left, scale = (inverse.conj().T, 1 / s) if problem.type == 1 else (u, s)
    c = left @ (widen(problem.a) * scale[:, None] * scale) @ left.conj().T
    outer = norm(inverse / s[:, None]) if problem.type == 2 else norm((u * s).T)
    if not np.isfinite(c).all():
        return None
    return StandardForm(c / 2 + c.conj().T / 2, float(outer), lapack.eigvalsh(h))


def measures_of(problem: Problem, form: StandardForm | None, ordinary: bool) -> dict[str, Measure]:
    found = {"normalisation": Measure(partial(_normalisation, problem))}
    if form is None:
        return found
    graded = _is_graded(problem, form.c, ordinary)

    def error(pairs: Array, answer: Answer) -> float:
        return worst(backward_errors(problem, answer.w[pairs], answer.v[:, pairs])) / problem.unit

    def unexcused(pairs: Array, answer: Answer) -> float:
        allowed = _underflow_errors(problem, answer)
        if not graded:
            allowed = np.maximum(allowed, _normwise_errors(problem, form, answer))
        errors = backward_errors(problem, answer.w, answer.v) / problem.unit
        # An error within its allowance counts in units of that, so the search can still climb it.
        excused = errors <= LIMIT * allowed
        return worst(np.where(excused, errors / np.maximum(allowed, 1), errors)[pairs])

    n = len(problem.a)
    wanted, size = np.arange(n)[problem.columns], max(1, n // 10)
    parts = {"lowest tenth": 0, "middle tenth": (n - size) // 2, "highest tenth": n - size}
    chosen = {name: (start <= wanted) & (wanted < start + size) for name, start in parts.items()}
    for name, pairs in (chosen | {"all pairs": wanted >= 0}).items():
        if pairs.any():
            found[name] = Measure(partial(error, pairs), unexcused=partial(unexcused, pairs))
    return found


def _is_graded(problem: Problem, c: Array, ordinary: bool) -> bool:
    """Whether C = D H D, where D falls from the reduction's corner and H is far from singular.

    Merges keep the small pairs of such a matrix only while no entry counts as negligible. Type 3
    would need the tiniest entries of C's eigenvectors as well, which no grading secures.
    """
    if problem.type == 3:
        return False
    sizes = abs(c.diagonal())[:: 1 if problem.lower else -1]
    if not sizes.all() or (sizes > ROUGHLY * np.minimum.accumulate(sizes)).any():
        return False
    if len(c) <= QL_UP_TO and not ordinary:
        return False
    if (
        len(c) > QL_UP_TO
        and sizes.min() < sizes.max() * precision(problem.a.dtype).negligible ** 0.75
    ):
        return False
    h, eps = exact.equilibrated(c)[0], float(np.finfo(problem.a.dtype).eps)
    return bool(abs(h).max() < ROUGHLY and abs(lapack.eigvalsh(h)).min() > eps**0.5)


def _underflow_errors(problem: Problem, answer: Answer) -> Array:
    """What an eigenvalue that is too small for the dtype makes of its pair's backward error."""
    of_a, of_b, w = norm(widen(problem.a)), norm(widen(problem.b)), abs(widen(answer.w))
    size = of_a / of_b + w if problem.type == 1 else of_a * of_b + w
    return np.nan_to_num(float(np.finfo(problem.a.dtype).tiny) / size / problem.unit)


def _normwise_errors(problem: Problem, form: StandardForm, answer: Answer) -> Array:
    """What an error of eps ‖C‖ in C can make of each pair's backward error, in units of n eps."""
    of_a, of_b, w = norm(widen(problem.a)), norm(widen(problem.b)), abs(widen(answer.w))
    size = of_a + w * of_b if problem.type == 1 else of_a * of_b + w
    errors = norm(form.c) / size * (form.outer / abs(widen(answer.v)).sum(axis=0)) / len(form.c)
    return np.nan_to_num(errors, nan=np.inf, posinf=np.inf)


def backward_errors(problem: Problem, w: Array, v: Array) -> Array:
    """Each pair's backward error: ‖A v - w B v‖ / ((‖A‖ + |w| ‖B‖) ‖v‖), or that of A B or B A."""
    (a, of_a), (b, of_b) = exact.normalized(problem.a), exact.normalized(problem.b)
    v = widen(v) / abs(widen(v)).max(axis=0)
    w = np.ldexp(widen(w), of_b - of_a if problem.type == 1 else -of_a - of_b)
    if problem.type == 1:
        left, right, size = a @ v, b @ v, norm(a) + abs(w) * norm(b)
    else:
        left = a @ (b @ v) if problem.type == 2 else b @ (a @ v)
        right, size = v, norm(a) * norm(b) + abs(w)
    error = abs(left - right * w).sum(axis=0)
    return np.where(error == 0, 0, error / size / abs(v).sum(axis=0))


def _normalisation(problem: Problem, answer: Answer) -> float:
    """‖Xᴴ B X - I‖ beside what rounding B alone could make it. X is V or, for type 3, B⁻¹ V."""
    (h, s), v = exact.equilibrated(problem.b), widen(answer.v)
    if problem.type == 3:
        x = scipy.linalg.lstsq(h, v / s[:, None], cond=0, lapack_driver="gelsy")[0]
    else:
        x = v * s[:, None]
    lengths = np.linalg.norm(x, axis=0)
    error = norm(x.conj().T @ h @ x - np.eye(x.shape[1]))
    return worst(error / (norm(h) * lengths.max() ** 2)) / problem.unit
