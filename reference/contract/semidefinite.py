"""The promises for a pencil whose B is only semidefinite: see docs/pencils.md."""

from math import inf

import numpy as np

from stedc.constants import MASSLESS, OVERFLOWED, SIGMA_TOO_HIGH
from stedc.definite.canonical import usable_rcond
from stedc.records import Array
from stedc.reference.contract import exact
from stedc.reference.contract.problem import PERTURBATIONS, Answer, Problem, nudged, solve
from stedc.reference.lapack import drivers as lapack
from stedc.reference.ratios import LIMIT, widen
from stedc.stages import Stages

UNSURE = 4  # the factor about its threshold within which an eigenvalue of B may be kept or dropped


def judge_sigma(problem: Problem, ours: Answer, stages: Stages) -> dict[str, float]:
    """The error of 1 / (λ - σ) over its largest value, beside that of SciPy's eigh(B, A - σ B)."""
    if ours.info == SIGMA_TOO_HIGH:
        lowest = exact.lowest_equilibrated(exact.normalized(_shifted(problem))[0])
        return {"status": 0 if lowest < LIMIT * problem.unit else inf}
    if ours.info:  # B is indefinite by more than its own rounding, or a result overflows
        lowest = exact.lowest_equilibrated(problem.b)
        excused = ours.info == OVERFLOWED or lowest < -problem.unit
        return {"status": 0 if excused else inf}
    found = _inverse_errors(problem, ours)
    if found and found[0] > 5 * found[1]:
        rng = np.random.default_rng(0)
        others = [nudged(problem, rng) for _ in range(PERTURBATIONS)]
        pairs = zip(others, solve(others, stages), strict=True)
        errors = list(filter(None, (_inverse_errors(*x) for x in pairs if not x[1].info)))
        enough = 2 * len(errors) > PERTURBATIONS
        found = (np.median(errors, axis=0)[0], np.max(errors, axis=0)[1]) if enough else None
    return {"inverse error": found[0] / (10 * found[1])} if found else {}


def _shifted(problem: Problem) -> Array:
    wide = np.promote_types(problem.a.dtype, np.longdouble)
    return problem.a - problem.sigma * np.asarray(problem.b, wide)


def _inverse_errors(problem: Problem, ours: Answer) -> tuple[float, float] | None:
    """Ours, and the larger of SciPy's and n eps. The truth is Rayleigh quotients in long double."""
    assert problem.b is not None
    shifted, dtype, sigma = _shifted(problem), problem.a.dtype, np.longdouble(problem.sigma)
    try:
        theirs = lapack.scipy_eigh(problem.b, shifted.astype(dtype), lower=problem.lower)[0]
        v = lapack.scipy_eigh(widen(problem.b), shifted.astype(widen(problem.a).dtype))[1]
    except (np.linalg.LinAlgError, ValueError):
        return None
    v = v.astype(shifted.dtype)
    norms = (v.conj() * (shifted @ v)).sum(0).real
    mu = (v.conj() * (problem.b @ v)).sum(0).real / norms
    # Rounding B's entries could make these μ zero, so they and all below may be given as λ = inf.
    blurred = mu <= LIMIT * problem.unit * (abs(v) * (abs(problem.b) @ abs(v))).sum(0) / norms
    true = np.sort(mu)[::-1][problem.columns]
    counts = np.isfinite(ours.w) | (true > mu[blurred].max(initial=-inf))
    their_w = (sigma + 1 / theirs[::-1]).astype(theirs.dtype)[problem.columns]
    error = abs(1 / (ours.w - sigma) - true).max(initial=0, where=counts) / mu.max()
    peer = abs(1 / (their_w - sigma) - true).max() / mu.max()
    return (float(error), max(float(peer), problem.unit)) if np.isfinite(peer) else None


def judge_rcond(problem: Problem, ours: Answer, _: Stages) -> dict[str, float]:
    """`rcond` drops all that lies below it, which has no part in any pair that is returned."""
    assert problem.rcond is not None
    (a, of_a), (b, of_b) = exact.normalized(problem.a), exact.normalized(problem.b)
    n = len(a)
    threshold, (masses, q) = usable_rcond(problem.rcond, n, problem.a.dtype), lapack.eigh(b)
    shares = masses / (masses[-1] or 1)
    if ours.info == MASSLESS:
        weak = q[:, shares <= UNSURE * threshold]
        forced = abs(a @ weak) > float(np.finfo(problem.a.dtype).eps) * (abs(a) @ abs(weak))
        return {"status": 0 if forced.any() else inf}
    if ours.info:
        excused = ours.info == OVERFLOWED or masses[0] < -threshold * masses[-1]
        return {"status": 0 if excused else inf}
    finite, dropped = np.isfinite(ours.w), q[:, shares < threshold / UNSURE]
    if not (shares > UNSURE * threshold).sum() <= finite.sum() <= n - dropped.shape[1]:
        return {"rank": inf}
    w, v = np.ldexp(widen(ours.w[finite]), of_b - of_a), widen(ours.v[:, finite])
    v /= abs(v).max(axis=0, initial=0)
    forces = np.linalg.norm(dropped.conj().T @ (a @ v - b @ v * w), axis=0)
    errors = forces / (np.linalg.norm(a) + abs(w) * masses[-1]) / np.linalg.norm(v, axis=0)
    return {"dropped force": float(np.nan_to_num(errors).max(initial=0)) / (LIMIT * threshold**0.5)}
