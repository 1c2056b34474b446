"""Where the true eigenvalues and roots come from: LAPACK in double precision, or mpmath."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from stedc.records import Array, Secular
from stedc.reference.checks.judges.errors import dense_tridiagonal
from stedc.reference.lapack import dense
from stedc.reference.ratios import widen

MPMATH_LARGEST = 64  # its eigensolver is pure Python, and takes seconds a matrix at this order
DIGITS = 40


class Truth(NamedTuple):
    """Each function returns float64, with NaN where the truth is not known."""

    spectrum: Callable[[Array], Array]  # of Hermitian matrices (batch, n, n) in double precision
    tridiagonal: Callable[[Array, Array], Array]  # the spectra of d (batch, n) and e, likewise
    roots: Callable[[Secular], Array]  # (merges, size), 0 from `count` on


def _lapack_spectrum(a: Array) -> Array:
    return np.linalg.eigvalsh(a) if np.isfinite(a).all() else np.full(a.shape[:-1], np.nan)


def _lapack_tridiagonal(d: Array, e: Array) -> Array:
    finite = np.isfinite(d).all() and np.isfinite(e).all()
    return dense.tridiagonal_spectrum(d, e) if finite else np.full(d.shape, np.nan)


def _lapack_roots(equation: Secular) -> Array:
    poles, z, rho, count = equation
    wide = Secular(widen(poles), widen(z), widen(rho), count)
    origin, offset, iterations = dense.solve_secular(wide)
    roots = np.take_along_axis(wide.poles, origin, axis=1) + offset
    return np.select([iterations > 0, iterations < 0], [roots, np.nan], 0.0)


LAPACK = Truth(_lapack_spectrum, _lapack_tridiagonal, _lapack_roots)


def choose_truth(judge: str, n: int) -> Truth:
    """The judge of that name, for matrices of order n."""
    if judge == "lapack":
        return LAPACK
    if judge != "mpmath":
        raise ValueError(f'judge must be "lapack" or "mpmath", got {judge!r}')
    if n > MPMATH_LARGEST:
        raise ValueError(f"mpmath judges matrices up to n = {MPMATH_LARGEST}, got n = {n}")
    try:
        import mpmath
    except ImportError as error:
        raise ImportError("this judge needs mpmath: install stedc's extra `mpmath`") from error
    precise = _Precise(mpmath.mp.clone())
    return Truth(precise.spectrum, precise.tridiagonal, precise.roots)


class _Precise:
    """Results to DIGITS digits, rounded once. They are kept, since several judges ask for each."""

    def __init__(self, context: Any) -> None:
        self._mp = context
        self._mp.dps = DIGITS
        self._known: dict[tuple[bytes, ...], Array] = {}

    def spectrum(self, a: Array) -> Array:
        return np.array([self._eigenvalues(one, np.zeros(len(one)), np.zeros(())) for one in a])

    def tridiagonal(self, d: Array, e: Array) -> Array:
        return self.spectrum(dense_tridiagonal(d, e))

    def roots(self, equation: Secular) -> Array:
        roots = np.zeros(equation.z.shape)
        for m in np.flatnonzero(equation.count):
            live = m, slice(equation.count[m])
            problem = np.diag(equation.poles[live]), equation.z[live], equation.rho[m]
            roots[live] = self._eigenvalues(*problem)
        return roots

    def _eigenvalues(self, a: Array, z: Array, rho: Array) -> Array:
        """Of a + rho z zᵀ, ascending."""
        if not all(np.isfinite(x).all() for x in (a, z, rho)):
            return np.full(len(a), np.nan)
        key = a.tobytes(), z.tobytes(), rho.tobytes()
        if key not in self._known:
            column = self._mp.matrix(z.tolist())
            matrix = self._mp.matrix(a.tolist()) + (column * float(rho)) * column.T
            self._known[key] = np.sort([float(x) for x in self._mp.eigh(matrix, eigvals_only=True)])
        return self._known[key]
