"""Real functions of one variable, each with its divided differences.

    f[x, y] = (f(x) - f(y)) / (x - y),    f[x, x] = f′(x)

Each is written in a form that does not cancel as x approaches y.
"""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from stedc.calculus.algebra import Algebra, pairs, steps
from stedc.records import Array


class Domain(Enum):
    """Outside the first, an eigenvalue that is negative only by rounding counts as 0."""

    ANY = auto()
    NOT_NEGATIVE = auto()
    POSITIVE = auto()


class Scalar:
    """x is (..., n), ascending and widened from `dtype`. Outside the domain, f is not finite."""

    name = "the function"
    domain = Domain.ANY
    may_couple = False  # whether one value may depend on other eigenvalues
    by_index = False  # whether a value depends on its eigenvalue's index alone
    # Whether f takes each eigenvalue alone, and is finite between any two at which it is finite.
    is_finite_between = False

    def values(self, algebra: Algebra, x: Array, dtype: Any) -> Array:
        raise NotImplementedError

    def differences(self, algebra: Algebra, x: Array, dtype: Any) -> Array:
        """f[x[i], x[j]], (..., n, n)."""
        raise NotImplementedError


@dataclass(frozen=True)
class Sqrt(Scalar):
    name, domain = "sqrt", Domain.NOT_NEGATIVE
    is_finite_between = True

    def values(self, algebra: Algebra, x: Array, dtype: Any) -> Array:
        return algebra.xp.sqrt(x)

    def differences(self, algebra: Algebra, x: Array, dtype: Any) -> Array:
        left, right = pairs(algebra.xp.sqrt(x))
        return 1 / (left + right)


@dataclass(frozen=True)
class Log(Scalar):
    name, domain = "log", Domain.POSITIVE
    is_finite_between = True

    def values(self, algebra: Algebra, x: Array, dtype: Any) -> Array:
        return algebra.xp.log(x)

    def differences(self, algebra: Algebra, x: Array, dtype: Any) -> Array:
        xp = algebra.xp
        high = xp.maximum(*pairs(x))
        t = xp.log(xp.minimum(*pairs(x)) / high)
        return _quotient(xp, t, xp.expm1(t), 1) / high


@dataclass(frozen=True)
class Exp(Scalar):
    name = "exp"
    is_finite_between = True

    def values(self, algebra: Algebra, x: Array, dtype: Any) -> Array:
        return algebra.xp.exp(x)

    def differences(self, algebra: Algebra, x: Array, dtype: Any) -> Array:
        xp = algebra.xp
        high = xp.maximum(*pairs(x))
        t = xp.minimum(*pairs(x)) - high
        return _quotient(xp, xp.expm1(t), t, 1) * xp.exp(high)


@dataclass(frozen=True)
class Power(Scalar):
    p: float
    name = "the power"

    @property
    def domain(self) -> Domain:  # type: ignore[override]
        """An inverse takes negative eigenvalues too, but a shift bounds it as it does a root."""
        if self.p < 0:
            return Domain.POSITIVE
        return Domain.ANY if self.p % 1 == 0 else Domain.NOT_NEGATIVE

    @property
    def is_finite_between(self) -> bool:  # type: ignore[override]
        """An inverse has a pole between a negative and a positive eigenvalue."""
        return self.p >= 0 or self.p % 1 != 0

    def values(self, algebra: Algebra, x: Array, dtype: Any) -> Array:
        return x**self.p

    def differences(self, algebra: Algebra, x: Array, dtype: Any) -> Array:
        """largeᵖ⁻¹ (1 - rᵖ) / (1 - r), where r = small / large lies in [-1, 1]."""
        xp, p, (left, right) = algebra.xp, self.p, pairs(x)
        if p == 0:
            return xp.zeros_like(left + right)
        swap = abs(left) < abs(right)
        large = xp.where(swap, right, left)
        r = _quotient(xp, xp.where(swap, left, right), large, 1)
        t, opposite = xp.log(xp.where(r > 0, r, 1)), xp.where(r > 0, -1, r)
        near = _quotient(xp, xp.expm1(p * t), xp.expm1(t), p)
        far = (1 - opposite**p) / (1 - opposite) if p % 1 == 0 else 1  # for a root, r is 0 there
        return large ** (p - 1) * xp.where(r > 0, near, far)


@dataclass(frozen=True)
class Clip(Scalar):
    """Its slope at a bound is 0."""

    low: float
    high: float
    name = "clip"
    is_finite_between = True

    def values(self, algebra: Algebra, x: Array, dtype: Any) -> Array:
        return algebra.xp.clip(x, self.low, self.high)

    def differences(self, algebra: Algebra, x: Array, dtype: Any) -> Array:
        return of_flat_ends(
            algebra, x, self.values(algebra, x, dtype), (x > self.low) & (x < self.high)
        )


@dataclass(frozen=True)
class Indicator(Scalar):
    """1 on the eigenvalues start <= index < stop, and 0 on the others."""

    start: int
    stop: int
    name, by_index = "the projector", True

    def values(self, algebra: Algebra, x: Array, dtype: Any) -> Array:
        counts = algebra.xp.cumsum(algebra.xp.ones_like(x), -1)
        return algebra.cast((counts > self.start) & (counts <= self.stop), x.dtype)

    def differences(self, algebra: Algebra, x: Array, dtype: Any) -> Array:
        rises = steps(self.values(algebra, x, dtype))
        return rises / algebra.xp.where(rises == 0, 1, steps(x))


def of_flat_ends(algebra: Algebra, x: Array, values: Array, inside: Array) -> Array:
    """The divided differences of a function that is x `inside`, and flat elsewhere."""
    return _quotient(algebra.xp, steps(values), steps(x), algebra.cast(inside, x.dtype)[..., None])


def _quotient(xp: Any, numerator: Array, denominator: Array, limit: Array) -> Array:
    """With `limit` for a division by 0, which is not carried out: that would spoil derivatives."""
    zero = denominator == 0
    return xp.where(zero, limit, numerator / (denominator + zero))
