"""The errors in which either side can be lucky, for one answer to one problem.

Each function gives a `Measure` for each promise that binds the problem.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy.linalg

from stedc.records import Array
from stedc.reference.contract import exact
from stedc.reference.contract.problem import Answer, Problem
from stedc.reference.ratios import norm, pencil_residual, widen
from stedc.scaling import times_power_of_two

QL_UP_TO = 25  # the order up to which LAPACK runs QL on the whole matrix
ISOLATED = 1e-3  # the gap, beside the norm, from which an eigenvector is well determined
TINY_COMPONENT = 1e-3
TENTHS = ("lowest", "middle", "highest")


class Measure(NamedTuple):
    """Our error may be `factor` * max(`floor`, LAPACK's). Errors are in units of n eps."""

    error: Callable[[Answer], float]
    factor: float = 10
    floor: float = 1


def measures_of(problem: Problem, ordinary: bool) -> dict[str, Measure]:
    """`ordinary` says that a small matrix is solved whole, and not by merges."""
    if problem.solver == "posv":
        return {"backward error": Measure(partial(_componentwise, problem))}
    small = len(problem.a) <= QL_UP_TO
    found = _graded(problem) | _jacobi(problem) if small and ordinary else {}
    if problem.solver == "pencil" and problem.vectors:
        found |= _pencil(problem, by_tenths=ordinary or not small)
    return found


def _unit(problem: Problem) -> float:
    return len(problem.a) * float(np.finfo(problem.a.dtype).eps)


def _worst(errors: Array) -> float:
    return float(np.nan_to_num(errors, nan=np.inf, posinf=np.inf).max(initial=0))


def _relative(problem: Problem, expected: Array, found: Callable[[Answer], Array]) -> Measure:
    """Over the entries of `expected` that the dtype holds to full precision."""
    limits, expected = np.finfo(problem.a.dtype), expected[problem.columns]
    held = expected >= float(limits.tiny) / float(limits.eps)

    def error(answer: Answer) -> float:
        return _worst(abs(found(answer)[held] / expected[held] - 1)) / _unit(problem)

    return Measure(error, factor=100, floor=10)


def _graded(problem: Problem) -> dict[str, Measure]:
    c = widen(problem.a) if problem.b is None else _standard_form(problem)
    if c is None:
        return {}
    steps = np.diff(c.diagonal().real)
    falls, rises = (steps <= 0).all(), (steps >= 0).all()
    graded = (falls if problem.lower else rises) or ((falls or rises) and not np.tril(c, -2).any())
    expected = exact.definite_spectrum(c) if graded else None
    if expected is None:
        return {}
    return {"relative error": _relative(problem, expected, lambda answer: answer.w)}


def _standard_form(problem: Problem) -> Array | None:
    """The pencil's C; None unless B is so well conditioned, once scaled, that C is known."""
    h, s = exact.equilibrated(problem.b)
    if not np.isfinite(h).all() or np.linalg.eigvalsh(h)[0] < 0.01:
        return None
    u, a = scipy.linalg.cholesky(h), widen(problem.a)
    if problem.type == 1:
        u, s = np.linalg.inv(u).conj().T, 1 / s
    c = u @ (a * s[:, None] * s) @ u.conj().T
    return c / 2 + c.conj().T / 2 if np.isfinite(c).all() else None


def _jacobi(problem: Problem) -> dict[str, Measure]:
    a, _ = exact.normalized(problem.a)
    d, e = a.diagonal().real, abs(a.diagonal(-1))
    if problem.b is not None or not problem.vectors or np.tril(a, -2).any():
        return {}
    if len(d) == 1 or not e.all():
        return {}
    w = exact.spectrum(a)
    gaps = np.diff(w, prepend=-np.inf, append=np.inf)
    first = exact.first_components(d, e, w)
    counted = (np.minimum(gaps[:-1], gaps[1:]) > ISOLATED * abs(w).max()) & (first < TINY_COMPONENT)
    if not counted.any():
        return {}
    measure = _relative(problem, np.where(counted, first, 0), lambda x: abs(x.v[0]))
    return {"first components": measure}


def _pencil(problem: Problem, by_tenths: bool) -> dict[str, Measure]:
    def whole(answer: Answer) -> float:
        return float(pencil_residual(problem.a, problem.b, answer.w, answer.v, problem.type))

    def over(pairs: Array, answer: Answer) -> float:
        w, v = answer.w[pairs], answer.v[:, pairs]
        return _worst(_residuals(problem, w, v)) / _unit(problem)

    found = {"residual": Measure(whole), "normalisation": Measure(partial(_normalisation, problem))}
    n = len(problem.a)
    wanted, size = np.arange(n)[problem.columns], max(1, n // 10)
    for name, start in zip(TENTHS, (0, (n - size) // 2, n - size), strict=True):
        pairs = np.flatnonzero((start <= wanted) & (wanted < start + size))
        if by_tenths and len(pairs):
            found[f"{name} tenth"] = Measure(partial(over, pairs))
    return found


def _residuals(problem: Problem, w: Array, v: Array) -> Array:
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
    return _worst(error / (norm(h) * lengths.max() ** 2)) / _unit(problem)


def _componentwise(problem: Problem, answer: Answer) -> float:
    """max |A x - b| / (|A| |x| + |b|) (Oettli and Prager)."""
    (h, s), x, b = exact.equilibrated(problem.a), widen(answer.v), widen(problem.b)
    x, b = x * s[:, None], b / s[:, None]
    # Only columns that could overflow are scaled.
    exponent = np.minimum(0, 900 - np.frexp(abs(x).max(axis=0))[1])
    x, b = times_power_of_two(x, exponent), times_power_of_two(b, exponent)
    error = abs(h @ x - b)
    return _worst(np.where(error == 0, 0, error / (abs(h) @ abs(x) + abs(b)))) / _unit(problem)
