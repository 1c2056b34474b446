"""The errors in which either side can be lucky, for one answer to one problem.

Each function gives a `Measure` for each promise that binds the problem.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from stedc.records import Array
from stedc.reference.checks.judges.errors import worst
from stedc.reference.contract import exact, graded, pencils
from stedc.reference.contract.bounds import Measure
from stedc.reference.contract.problem import Answer, Problem
from stedc.reference.ratios import widen
from stedc.scaling.powers import times_power_of_two
from stedc.small import QL_UP_TO

ISOLATED = 1e-3  # the gap, beside the norm, from which an eigenvector is well determined
TINY_COMPONENT = 1e-3
# Where couplings jump by more than this factor, QL keeps or loses a tiny component's digits by the
# sweep at which one of them splits. That is luck, but no small perturbation changes it.
SMOOTH = 4
WELL_SCALED = 0.01  # the least eigenvalue of B, scaled by its diagonal, from which C is known


def measures_of(problem: Problem, ordinary: bool) -> dict[str, Measure]:
    """`ordinary` says that a small matrix is solved whole, and not by merges."""
    if problem.solver == "posv":
        return {"backward error": Measure(partial(_componentwise, problem))}
    whole = ordinary and len(problem.a) <= QL_UP_TO
    if problem.solver != "pencil":
        by_ql = _graded(problem, widen(problem.a)) | _jacobi(problem) if whole else {}
        return by_ql | graded.measures_of(problem)
    form = pencils.standard_form(problem)
    found = pencils.measures_of(problem, form, ordinary) if problem.vectors else {}
    if whole and form and form.b_spectrum[0] > WELL_SCALED:
        found |= _graded(problem, form.c)
    return found


def _relative(
    problem: Problem, expected: Array, norm: float, found: Callable[[Answer], Array]
) -> Measure:
    """Over the entries that the dtype holds to full precision, both alone and beside `norm`.

    An error counts as at most 1, since one result with no right digit is as bad as another.
    """
    limits, expected = np.finfo(problem.a.dtype), expected[problem.columns]
    held = expected >= float(limits.tiny) / float(limits.eps) * max(norm, 1)

    def error(answer: Answer) -> float:
        return min(worst(abs(found(answer)[held] / expected[held] - 1)), 1) / problem.unit

    return Measure(error, factor=100, floor=10)


def _trends(problem: Problem, a: Array) -> tuple[bool, bool]:
    """Whether the diagonal never rises, and whether it never falls, by more than rounding."""
    d = a.diagonal().real
    steps, slack = np.diff(d), 4 * float(np.finfo(problem.a.dtype).eps) * abs(d[1:])
    return bool((steps <= slack).all()), bool((steps >= -slack).all())


def _graded(problem: Problem, c: Array) -> dict[str, Measure]:
    """c is the matrix, or the one that the pencil reduces to."""
    falls, rises = _trends(problem, c)
    is_graded = (falls if problem.lower else rises) or (
        (falls or rises) and not np.tril(c, -2).any()
    )
    expected = exact.definite_spectrum(c) if is_graded else None
    if expected is None:
        return {}
    return {"relative error": _relative(problem, expected, expected[-1], lambda x: x.w)}


def _jacobi(problem: Problem) -> dict[str, Measure]:
    a, _ = exact.normalized(problem.a)
    d, e = a.diagonal().real, abs(a.diagonal(-1))
    if problem.b is not None or not problem.vectors or np.tril(a, -2).any():
        return {}
    if len(d) == 1 or not e.all() or not any(_trends(problem, a)):
        return {}
    if (abs(np.diff(np.log(e))) > np.log(SMOOTH)).any():
        return {}
    w = exact.spectrum(a)
    gaps = np.diff(w, prepend=-np.inf, append=np.inf)
    first = exact.first_components(d, e, w)
    counted = (np.minimum(gaps[:-1], gaps[1:]) > ISOLATED * abs(w).max()) & (first < TINY_COMPONENT)
    if not counted.any():
        return {}
    measure = _relative(problem, np.where(counted, first, 0), 1, lambda x: abs(x.v[0]))
    return {"first components": measure}


def _componentwise(problem: Problem, answer: Answer) -> float:
    """max |A x - b| / (|A| |x| + |b|) (Oettli and Prager).

    An entry of |x| counts as at least the smallest normal number, below which even the correctly
    rounded solution has a large error of this kind.
    """
    (h, s), x, b = exact.equilibrated(problem.a), widen(answer.v), widen(problem.b)
    sizes = np.maximum(abs(x), float(np.finfo(problem.a.dtype).tiny))
    x, sizes, b = x * s[:, None], sizes * s[:, None], b / s[:, None]
    # Only columns that could overflow are scaled.
    exponent = np.minimum(0, 900 - np.frexp(sizes.max(axis=0))[1])
    x, sizes, b = (times_power_of_two(y, exponent) for y in (x, sizes, b))
    error = abs(h @ x - b)
    return worst(np.where(error == 0, 0, error / (abs(h) @ sizes + abs(b)))) / problem.unit
