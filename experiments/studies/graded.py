"""Graded matrices in float64, and their true eigenvalues to a relative error well below eps."""

from collections.abc import Callable

import numpy as np
import scipy.linalg

from stedc.records import Array
from stedc.reference import matrix
from stedc.reference.checks.judges.truth import true_spectrum
from stedc.reference.contract.exact import equilibrated
from stedc.reference.contract.graded import REACH
from stedc.reference.extended import Pair, rounded, row_sums

LARGEST_CONDITION = 1000  # of an eigenvalue of a tridiagonal matrix that counts
_BRACKET, _HALVINGS = 2.0**-36, 24


def covariance(variances: Array, rng: np.random.Generator) -> Array:
    """D M D with those variances in D². M, of 2n Gaussian samples, has a condition near 30."""
    n = len(variances)
    samples = rng.standard_normal((n, 2 * n)) * np.sqrt(variances / (2 * n))[:, None]
    return samples @ samples.T


def falling(n: int, decades: float, seed: int) -> Array:
    return covariance(np.logspace(0, -decades, n), np.random.default_rng(seed))


def shuffled(n: int, decades: float, seed: int) -> Array:
    rng = np.random.default_rng(seed)
    return covariance(rng.permutation(np.logspace(0, -decades, n)), rng)


def step(n: int, decades: float, seed: int) -> Array:
    """Half the variances are 1, and the others smaller by all the decades."""
    variances = np.where(np.arange(n) < n // 2, 1, 10.0**-decades)
    return covariance(variances, np.random.default_rng(seed))


def rotated(n: int, decades: float, seed: int) -> Array:
    """Q diag(w) Qᵀ for a random Q: the eigenvalues are graded, and the entries are not."""
    return matrix("definite_geometric", n, seed=seed, smallest=10.0**-decades)


FAMILIES: dict[str, Callable[[int, float, int], Array]] = {
    x.__name__: x for x in (falling, shuffled, step, rotated)
}


def true_values(family: str, a: Array) -> Pair:
    return true_spectrum(Pair(a[None]))[0] if family == "rotated" else of_covariance(a)


def of_covariance(a: Array) -> Pair:
    """Rayleigh quotients of the vectors of Jacobi's method, in finer arithmetic.

    They are taken as (D v)ᵀ M (D v), in which no term is much larger than the sum.
    """
    m, scales = equilibrated(a)
    *_, v, _, _, info = scipy.linalg.lapack.dgejsv(
        scipy.linalg.cholesky(m) * scales, joba=0, jobu=3, jobv=0, jobr=0
    )
    if info:
        raise np.linalg.LinAlgError("Jacobi's method did not converge")
    rows, weighted = v.T, v.T * scales
    w = row_sums((Pair(weighted) @ m) * weighted) / row_sums(Pair(rows) * rows)
    return w[np.argsort(rounded(w))]


@np.errstate(all="ignore")
def of_tridiagonal(d: Array, e: Array) -> tuple[Pair, Array]:
    """The eigenvalues that the entries determine, and their indices, for entries below 1.

    Such an eigenvalue is within the reach of the contract, and moves, relative to its size, by at
    most `LARGEST_CONDITION` times as much as the entries do in each of four random trials.
    """
    w, change, rng = _by_bisection(d, e), 2.0**-30, np.random.default_rng(0)
    held = abs(w) >= REACH[8] * abs(w).max()
    for _ in range(4):
        moved = _by_bisection(*(x * (1 + change * rng.uniform(-1, 1, len(x))) for x in (d, e)))
        held &= abs(moved - w) <= LARGEST_CONDITION * change * abs(w)
    index = np.flatnonzero(held)
    w, width = w[index], 3 * _BRACKET * abs(w[index])  # so that no midpoint is w itself
    low = Pair(w) - width / 3
    if ((_count_below(d, e, low) > index) | (_count_below(d, e, low + width) <= index)).any():
        raise ArithmeticError("bisection in double precision has missed an eigenvalue")
    for _ in range(_HALVINGS):
        width = width / 2
        low = low + width * (_count_below(d, e, low + width) <= index)
    return low + width / 2, index


def _by_bisection(d: Array, e: Array) -> Array:
    tiny = 2 * np.finfo(float).tiny
    return scipy.linalg.eigvalsh_tridiagonal(d, e, tol=tiny, lapack_driver="stebz")


def _count_below(d: Array, e: Array, x: Pair) -> Array:
    """Sturm's count: the negative pivots of T - x."""
    squares, pivot = Pair(e) * e, -x + d[0]
    count = (rounded(pivot) < 0).astype(int)
    for i in range(1, len(d)):
        pivot = -x + d[i] - squares[i - 1] / pivot
        count += rounded(pivot) < 0
    return count
