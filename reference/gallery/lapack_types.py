"""The 21 matrix types of LAPACK's dchkst, in its order, and the band type of ddrvst."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from stedc.records import Array
from stedc.reference.gallery.builder import Builder, Family, adjoint

# (n, smallest) to n values that fall from 1 to the smallest.
Spacing: TypeAlias = Callable[[int, float], Array]

_SPACINGS: dict[str, Spacing] = {
    "even": lambda n, smallest: np.linspace(1, smallest, n),
    "geometric": lambda n, smallest: np.geomspace(1, smallest, n),
    "clustered": lambda n, smallest: np.append(1.0, np.full(n - 1, smallest)),
}


def diagonal(spacing: Spacing) -> Family:
    return lambda b: b.tridiagonal(spacing(b.n, b.eps) * b.signs())


def planted(spacing: Spacing) -> Family:
    return lambda b: b.planted(spacing(b.n, b.eps) * b.signs())


def definite(spacing: Spacing) -> Family:
    return lambda b: b.planted(spacing(b.n, 10 * b.n * b.eps))


def uniform(b: Builder) -> Array:
    a = b.uniform()
    return b.xp.tril(a) + adjoint(b.xp.tril(a, -1))


def definite_tridiagonal(b: Builder) -> Array:
    d = np.geomspace(1, b.eps, b.n)
    return b.tridiagonal(d, b.rng.uniform(-0.5, 0.5, (b.batch, b.n - 1)) * np.sqrt(d[1:] * d[:-1]))


def band(b: Builder) -> Array:
    return b.banded(uniform(b), b.rng.integers(b.n, size=b.batch))


def _extremes(name: str, family: Family) -> dict[str, Family]:
    """The family near the square roots of overflow and of underflow."""
    return {
        f"{name}_large": lambda b: family(b) * (float(b.limits.max) ** 0.5 * b.eps / b.n),
        f"{name}_small": lambda b: family(b) * (float(b.limits.tiny) ** 0.5 * b.n / b.eps),
    }


def _group(name: str, form: Callable[[Spacing], Family]) -> dict[str, Family]:
    spaced = {f"{name}_{how}": form(spacing) for how, spacing in _SPACINGS.items()}
    return spaced | _extremes(name, spaced[f"{name}_even"])


FAMILIES: dict[str, Family] = {
    "zero": lambda b: b.tridiagonal(0.0),
    "identity": lambda b: b.tridiagonal(1.0),
    **_group("diagonal", diagonal),
    **_group("planted", planted),
    "uniform": uniform,
    **_extremes("uniform", uniform),
    **_group("definite", definite),
    "definite_tridiagonal": definite_tridiagonal,
    "band": band,
}
