"""A caller's own function of the eigenvalues, which may couple them, as w / w.sum() does.

Off its diagonal, D holds the quotients (f[i] - f[j]) / (x[i] - x[j]) for such an f too. Their limit
at a repeated eigenvalue is the slope of f[i] - f[j] as x[i] and x[j] move apart. What f takes from
the other eigenvalues cancels in that difference, so one direction with alternating signs shows it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from stedc.calculus.algebra import Algebra, steps, sums
from stedc.calculus.scalars import Scalar
from stedc.records import Array


@dataclass(frozen=True)
class Sampled(Scalar):
    """f, known only at the eigenvalues. The arrays are (..., n), in the solve's dtype."""

    samples: Array
    slopes: Array  # as all eigenvalues rise together
    apart: Array | None  # as they move in alternating directions; None if f maps one by one

    @property
    def may_couple(self) -> bool:  # type: ignore[override]
        return self.apart is not None

    @property
    def arrays(self) -> tuple[Array, Array, Array | None]:
        return self.samples, self.slopes, self.apart

    def values(self, algebra: Algebra, x: Array, dtype: Any) -> Array:
        return algebra.widen(self.samples)

    def differences(self, algebra: Algebra, x: Array, dtype: Any) -> Array:
        """The mean of the two slopes, wherever the quotient cannot show it to be wrong."""
        xp, eps = algebra.xp, float(algebra.xp.finfo(dtype).eps)
        values, slopes = algebra.widen(self.samples), algebra.widen(self.slopes)
        rises, gaps, mean = steps(values), steps(x), self._mean_slopes(algebra, slopes)
        misfit = abs(rises - mean * gaps)
        # f may have lost more than rounding does, as log(1 + x) has at a small x.
        smooth = (abs(steps(slopes)) <= eps**0.5 * abs(mean)) & (
            (abs(gaps) <= eps**0.5 * _largest(xp, x)) & (misfit <= eps**0.5 * _largest(xp, values))
        )
        by_slopes = smooth | (misfit <= 2 * eps * sums(abs(values)))
        return xp.where(by_slopes, mean, rises / xp.where(by_slopes, 1, gaps))

    def _mean_slopes(self, algebra: Algebra, slopes: Array) -> Array:
        if self.apart is None:
            return sums(slopes) / 2
        xp, apart = algebra.xp, algebra.widen(self.apart) * _signs(algebra.xp, slopes)
        # What coupling adds to the mean of each eigenvalue and the next: 0 if there is none.
        added = xp.where(apart == slopes, 0, apart - slopes)
        to_next = (added + xp.roll(added, -1, -1)) / 2
        upper = xp.triu(to_next[..., :, None] + xp.roll(to_next, 1, -1)[..., None, :], 1)
        return (sums(slopes) + upper + upper.mT) / 2


@dataclass(frozen=True)
class Given(Scalar):
    """It sees eigenvalues of the solve's dtype. Of a complex f, this is one `part`."""

    f: Callable[[Array], Array]
    derivative: Callable[[Array], Array] | None
    part: str = "real"

    @property
    def may_couple(self) -> bool:  # type: ignore[override]
        return self.derivative is None

    def is_complex(self, x: Array) -> bool:
        return "complex" in str(_evaluated(self.f, "f", x).dtype)

    def values(self, algebra: Algebra, x: Array, dtype: Any) -> Array:
        return algebra.widen(self.rounded(algebra, algebra.cast(x, dtype)))

    def differences(self, algebra: Algebra, x: Array, dtype: Any) -> Array:
        x = algebra.cast(x, dtype)
        return self.sampled(algebra, x).differences(algebra, algebra.widen(x), dtype)

    def rounded(self, algebra: Algebra, x: Array) -> Array:
        """The values, in the dtype of x."""
        return self._part(algebra, self.f, "f", x)

    def sampled(self, algebra: Algebra, x: Array) -> Sampled:
        xp, values = algebra.xp, self.rounded(algebra, x)
        if self.derivative is None:
            slope_along = algebra.linearized(lambda y: self.rounded(algebra, y), x)
            return Sampled(values, slope_along(xp.ones_like(x)), slope_along(_signs(xp, x)))
        # A `derivative` holds only for an f that maps one by one. Any other f gives NaN.
        slopes, odd = self._part(algebra, self.derivative, "derivative", x), _signs(xp, x) < 0
        moved = [self.rounded(algebra, xp.where(kept, x, x / 2)) for kept in (odd, ~odd)]
        alone = (xp.where(odd, *moved) == values).all(-1)[..., None]
        return Sampled(values, xp.where(alone, slopes, xp.nan), None)

    def _part(self, algebra: Algebra, function: Callable, name: str, x: Array) -> Array:
        y = _evaluated(function, name, x)
        return algebra.cast(getattr(y, self.part) if "complex" in str(y.dtype) else y, x.dtype)


def _signs(xp: Any, like: Array) -> Array:
    """-1, 1, -1, ... along the last axis."""
    return xp.cumprod(xp.full_like(like, -1), -1)


def _evaluated(function: Callable[[Array], Array], name: str, x: Array) -> Array:
    y = function(x)
    if getattr(y, "shape", None) != x.shape:
        found = f"shape {tuple(y.shape)}" if hasattr(y, "shape") else f"a {type(y).__name__}"
        raise ValueError(
            f"{name} must give one value for each eigenvalue of {tuple(x.shape)}, but gave {found}"
        )
    return y


def _largest(xp: Any, x: Array) -> Array:
    return xp.amax(abs(x), -1)[..., None, None] if x.shape[-1] else 0
