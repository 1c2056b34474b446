"""rocSOLVER's test matrices, glued Wilkinson, and dense rotations of the tridiagonal ones."""

import numpy as np

from stedc.records import Array
from stedc.reference.gallery.builder import Builder, Family

GLUED_BLOCK = 21


def eig7(b: Builder) -> Array:
    """Eigenvalues eps, 2 eps, …, (n - 1) eps, 1: one large value beside a tight cluster."""
    w = np.append(b.eps * np.arange(1, b.n), 1.0)
    return b.planted(w, b.xp.linalg.qr(b.integers(1, 10))[0])


def wilkinson(b: Builder) -> Array:
    """The large eigenvalues come in pairs that agree to working precision."""
    return b.tridiagonal(np.abs((b.n - 1) / 2 - np.arange(b.n)), 1.0)


def glued_wilkinson(b: Builder) -> Array:
    """Wilkinson matrices of order 21 joined by √eps; the last one may be cut short."""
    i = np.arange(b.n) % GLUED_BLOCK
    return b.tridiagonal(np.abs(GLUED_BLOCK // 2 - i), np.where(i[1:] == 0, b.eps**0.5, 1.0))


def toeplitz(b: Builder) -> Array:
    """Eigenvalues 2 - 2 cos(k π / (n + 1)) for k = 1, …, n."""
    return b.tridiagonal(2.0, 1.0)


def clement(b: Builder) -> Array:
    """Eigenvalues 1 - n, 3 - n, …, n - 1."""
    i = np.arange(1, b.n)
    return b.tridiagonal(0.0, np.sqrt(i * (b.n - i)))


def rotated(family: Family) -> Family:
    return lambda b: b.rotated(family(b))


_TRIDIAGONAL: dict[str, Family] = {
    family.__name__: family for family in (wilkinson, glued_wilkinson, toeplitz, clement)
}
FAMILIES: dict[str, Family] = {
    "eig7": eig7,
    **_TRIDIAGONAL,
    **{f"rotated_{name}": rotated(family) for name, family in _TRIDIAGONAL.items()},
}
