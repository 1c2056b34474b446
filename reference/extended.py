"""Arithmetic that is finer than the results which it judges, in NumPy or CuPy, on any platform.

A residual is about as small as the rounding errors of the products that form it, so arithmetic in
the result's own precision would partly measure itself. Single precision is judged in double, and
double in `Pair`s of doubles.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from stedc.arrays import namespace, widen
from stedc.records import Array

Extended: TypeAlias = Any  # a `Pair`, or a plain array in double precision


class Pair:
    """The sums head + tail of two arrays in double precision, left unevaluated.

    The operators take a `Pair`, an array or a number on their right, and broadcast. A factor of
    `*` on the right and both sides of `/` must be real. Entries must stay below 1e299.

    Entry by entry they keep about 104 bits, by Knuth's exact sum and Dekker's exact product. A
    product of matrices keeps about 73 bits of its rows' and columns' largest entries.
    """

    __array_ufunc__ = None  # an array on the left would lose the tail, so it is refused

    def __init__(self, head: Array, tail: Array | None = None) -> None:
        self.head, self.tail = head, tail

    def __neg__(self) -> "Pair":
        return each(lambda x: -x, self)

    def __getitem__(self, index: Any) -> "Pair":
        return each(lambda x: x[index], self)

    def __add__(self, other: Extended) -> "Pair":
        other = _as_pair(other)
        head = self.head + other.head
        taken = head - self.head
        tail = (self.head - (head - taken)) + (other.head - taken)
        for x in self.tail, other.tail:
            if x is not None:
                tail = tail + x
        total = head + tail  # after cancellation the tail may hold most of the sum
        return Pair(total, tail - (total - head))

    def __sub__(self, other: Extended) -> "Pair":
        return self + -_as_pair(other)

    def __mul__(self, other: Extended) -> "Pair":
        other = _as_pair(other)
        (high, low), (other_high, other_low) = _halves(self.head), _halves(other.head)
        head = self.head * other.head
        tail = high * other_high - head
        tail += high * other_low
        tail += low * other_high
        tail += low * other_low
        if self.tail is not None:
            tail += self.tail * other.head
        if other.tail is not None:
            tail += self.head * other.tail
        return Pair(head, tail)

    def __truediv__(self, other: Extended) -> "Pair":
        other = _as_pair(other)
        head = self.head / other.head
        return Pair(head, -difference(other * head, self) / other.head)

    def __matmul__(self, other: Extended) -> "Pair":
        """Three products of BLAS. That of the leading bits is exact, in any order of its sums."""
        other = _as_pair(other)
        terms = self.head.shape[-1] * (2 if self.head.dtype.kind == "c" else 1)
        bits = (52 - terms.bit_length()) // 2
        (high, low), (other_high, other_low) = _leading(self, bits, -1), _leading(other, bits, -2)
        return Pair(high @ other_high) + (high @ other_low + low @ other.head)


def extend(x: Array, judged: Array | None = None) -> Extended:
    """x, exactly, in the arithmetic that judges results of the dtype of `judged`, or of its own."""
    is_single = (x if judged is None else judged).dtype.char in "fF"
    return widen(x) if is_single else Pair(widen(x))


def rounded(x: Extended) -> Array:
    if not isinstance(x, Pair):
        return x
    return x.head if x.tail is None else x.head + x.tail


def difference(x: Extended, y: Extended) -> Array:
    """x - y in double precision, with a small relative error however close they are."""
    if not isinstance(x, Pair) and not isinstance(y, Pair):
        return x - y
    x, y = _as_pair(x), _as_pair(y)
    result = x.head - y.head
    if x.tail is not None:
        result = result + x.tail
    return result if y.tail is None else result - y.tail


def each(function: Callable[[Array], Array], x: Extended) -> Extended:
    """For a `function` that only moves entries, or scales them exactly."""
    if not isinstance(x, Pair):
        return function(x)
    return Pair(function(x.head), None if x.tail is None else function(x.tail))


def where(condition: Array, x: Extended, y: Extended) -> Extended:
    xp = namespace(condition)
    if not isinstance(x, Pair) and not isinstance(y, Pair):
        return xp.where(condition, x, y)
    x, y = _as_pair(x), _as_pair(y)
    tails = (xp.zeros(getattr(z.head, "shape", ())) if z.tail is None else z.tail for z in (x, y))
    return Pair(xp.where(condition, x.head, y.head), xp.where(condition, *tails))


def adjoint(x: Extended) -> Extended:
    return each(lambda part: (part.conj() if part.dtype.kind == "c" else part).swapaxes(-1, -2), x)


def row_sums(x: Extended) -> Extended:
    head = x.head if isinstance(x, Pair) else x
    return (x @ namespace(head).ones((head.shape[-1], 1)))[..., 0]


def sqrt(x: Extended) -> Extended:
    """Of positive x."""
    root = namespace(rounded(x)).sqrt(rounded(x))
    return (
        Pair(root, difference(x, Pair(root) * root) / (2 * root)) if isinstance(x, Pair) else root
    )


def _as_pair(x: Extended) -> Pair:
    if isinstance(x, Pair):
        return x
    return Pair(float(x) if np.isscalar(x) else x if x.dtype.char in "dD" else widen(x))  # type: ignore[arg-type]


def _halves(x: Array) -> tuple[Array, Array]:
    """x as the sum of two numbers of 26 bits."""
    spread = x * (2.0**27 + 1)
    high = spread - (spread - x)
    return high, x - high


def _leading(x: Pair, bits: int, axis: int) -> tuple[Array, Array]:
    """x as whole multiples, up to 2**bits, of one unit along `axis`, and the rest."""
    xp = namespace(x.head)
    exponent = xp.frexp(abs(x.head).max(axis=axis, keepdims=True))[1]
    unit = xp.ldexp(xp.ones(exponent.shape), xp.maximum(exponent - bits, -1000))
    rounder = 1.5 * 2.0**52 * (1 + 1j if x.head.dtype.kind == "c" else 1)
    high = x.head * (1 / unit)
    high += rounder
    high -= rounder
    high *= unit
    low = x.head - high
    if x.tail is not None:
        low += x.tail
    return high, low
