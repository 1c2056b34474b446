"""The promises for the small eigenvalues of a graded matrix D M D: see docs/trust.md."""

from functools import partial

import numpy as np

from stedc.records import Array
from stedc.reference.checks.judges.errors import worst
from stedc.reference.contract import exact
from stedc.reference.contract.bounds import Measure
from stedc.reference.contract.problem import Answer, Problem, default_answers
from stedc.reference.lapack import drivers as lapack
from stedc.reference.ratios import widen

REACH = {4: 2.0**-50, 8: 2.0**-150}  # beside the largest eigenvalue, by the bytes of a real
LARGEST_CONDITION = 100  # of M and of an eigenvalue, for each row of the matrix
LARGEST_STEP = 2.0**20  # between the sizes of two rows that follow each other
ROUGHLY, WINDOW = 100, 32  # the factor by which a grading may turn back, within so many rows
SMALL = 1e-2  # an eigenvalue above this share of the largest needs only the normwise bound
JACOBI_UP_TO = 600  # the real order beyond which the judge's Jacobi method takes too long


def measures_of(problem: Problem) -> dict[str, Measure]:
    (a, exponent), limits = exact.normalized(problem.a), np.finfo(problem.a.dtype)
    squares = _row_sizes(a)
    is_tridiagonal, is_gradual = not np.tril(a, -2).any(), _is_gradual(squares)
    is_steady = is_gradual and _is_steady(squares)
    # An entry that underflows once the matrix is scaled counts as zero.
    is_full = is_gradual and problem.solver == "dense" and abs(a).min() > float(limits.tiny)
    pairs = _true_pairs(a, float(limits.eps)) if is_tridiagonal or is_steady or is_full else None
    if pairs is None:
        return {}
    expected, sizes = pairs[0], abs(pairs[0])
    roots, largest = np.sqrt(np.where(squares > 0, squares, 1)), LARGEST_CONDITION * len(a)
    of_m = abs(exact.spectrum(a / roots[:, None] / roots))
    if not of_m.max() < largest * of_m.min():
        return {}
    # Changes of eps in M's entries move an eigenvalue by up to eps ‖M‖ ‖D v‖². If M is indefinite,
    # that can be far more than its condition says.
    held = of_m.max() * (squares @ abs(pairs[1]) ** 2) <= largest * sizes
    held &= sizes >= REACH[limits.bits // 8] * sizes.max()
    held &= np.ldexp(sizes, exponent) >= float(limits.tiny) / float(limits.eps)
    wanted, held = expected[problem.columns], held[problem.columns]

    def error(answer: Answer) -> float:
        """It counts as at most 1, since one result with no right digit is as bad as another."""
        found = np.ldexp(widen(answer.w), -exponent)
        return min(worst(found[held] / wanted[held] - 1), 1) / problem.unit

    measure, found = partial(Measure, error, factor=100, floor=10), {}
    if is_steady or (is_tridiagonal and expected[0] > 0):
        found["small eigenvalues"] = measure(peers=partial(default_answers, problem))
    if is_full and expected[0] > 0:
        found["rows in any order"] = measure(peers=lambda: [_by_sorted_ql(problem)])
    return found


def _row_sizes(a: Array) -> Array:
    """D². For a definite matrix it is the diagonal; elsewhere the couplings may show more."""
    diagonal, largest = abs(a.diagonal()), abs(a).max(axis=1)
    shares = abs(a) * np.divide(abs(a), largest, where=largest > 0, out=np.zeros(a.shape))
    return np.maximum(diagonal, shares.max(axis=1))


def _is_gradual(squares: Array) -> bool:
    """Across an abrupt step the reduction loses digits, ours and LAPACK's, each by its own luck."""
    sizes = np.sort(squares[squares > 0])
    return bool((sizes[1:] <= LARGEST_STEP * sizes[:-1]).all())


def _is_steady(squares: Array) -> bool:
    """Whether the rows' sizes fall or rise, without a sharp peak or dip, which is such a step."""
    sizes = squares[squares > 0]
    windows = np.lib.stride_tricks.sliding_window_view(sizes, min(WINDOW, len(sizes)))
    falls, rises = (
        (x <= ROUGHLY * np.minimum.accumulate(x, axis=1)).all(axis=1)
        for x in (windows, windows[:, ::-1])
    )
    return bool((falls | rises).all())


def _true_pairs(a: Array, eps: float) -> tuple[Array, Array] | None:
    """(w, v) of a normalized matrix, to small relative errors. None if no eigenvalue is small."""
    sizes = abs(exact.spectrum(a))
    if not sizes.min() < SMALL * sizes.max():
        return None
    if sizes.min() * eps > sizes.max() * float(np.finfo(float).eps):
        return lapack.eigh(a)
    return exact.graded_pairs(a) if a[0].nbytes // 8 <= JACOBI_UP_TO else None


def _by_sorted_ql(problem: Problem) -> Answer:
    rows = np.argsort(-problem.a.diagonal().real, kind="stable")
    w = lapack.scipy_eigvalsh(problem.a[np.ix_(rows, rows)], driver="evd")
    return Answer(w[problem.columns], None, 0)
