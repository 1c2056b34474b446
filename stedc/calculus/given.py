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
        return self._part(algebra, self.f, "f", algebra.cast(x, dtype))

    def differences(self, algebra: Algebra, x: Array, dtype: Any) -> Array:
        """The mean of the two slopes, wherever the quotient cannot show it to be wrong."""
        xp, eps, x = algebra.xp, float(algebra.xp.finfo(dtype).eps), algebra.cast(x, dtype)
        values = self.values(algebra, x, dtype)
        slopes, mean = (self._stated if self.derivative else self._found)(algebra, x, values)
        rises, gaps = steps(values), steps(algebra.widen(x))
        misfit = abs(rises - mean * gaps)
        # f may have lost more than rounding does, as log(1 + x) has at a small x.
        smooth = (abs(steps(slopes)) <= eps**0.5 * abs(mean)) & (
            (abs(gaps) <= eps**0.5 * _largest(xp, x)) & (misfit <= eps**0.5 * _largest(xp, values))
        )
        by_slopes = smooth | (misfit <= 2 * eps * sums(abs(values)))
        return xp.where(by_slopes, mean, rises / xp.where(by_slopes, 1, gaps))

    def _found(self, algebra: Algebra, x: Array, _: Array) -> tuple[Array, Array]:
        """The slopes, and their means for each pair."""

        def f(y: Array) -> Array:
            return algebra.cast(self.values(algebra, y, x.dtype), x.dtype)

        xp, ones = algebra.xp, algebra.xp.ones_like(x)
        signs = 1 - 2 * (xp.cumsum(ones, -1) % 2)
        slopes, apart = (algebra.widen(algebra.linearized(f, x, t)) for t in (ones, signs))
        # What coupling adds to the mean of each eigenvalue and the next: 0 if there is none.
        added = xp.where(apart * signs == slopes, 0, apart * signs - slopes)
        to_next = (added + xp.roll(added, -1, -1)) / 2
        upper = xp.triu(to_next[..., :, None] + xp.roll(to_next, 1, -1)[..., None, :], 1)
        return slopes, (sums(slopes) + upper + upper.mT) / 2

    def _stated(self, algebra: Algebra, x: Array, values: Array) -> tuple[Array, Array]:
        """A `derivative` holds only for an f that maps one by one. Any other f gives NaN."""
        assert self.derivative is not None
        xp, slopes = algebra.xp, self._part(algebra, self.derivative, "derivative", x)
        odd = xp.cumsum(xp.ones_like(x), -1) % 2 == 1
        moved = [self.values(algebra, xp.where(kept, x, x / 2), x.dtype) for kept in (odd, ~odd)]
        alone = (xp.where(odd, *moved) == values).all(-1)[..., None]
        slopes = xp.where(alone, slopes, xp.nan)
        return slopes, sums(slopes) / 2

    def _part(self, algebra: Algebra, function: Callable, name: str, x: Array) -> Array:
        y = _evaluated(function, name, x)
        y = getattr(y, self.part) if "complex" in str(y.dtype) else y
        return algebra.widen(algebra.cast(y, x.dtype))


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
