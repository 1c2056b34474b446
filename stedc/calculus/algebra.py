"""What the formulas need of an array library."""

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

from stedc.records import Array


class Algebra(NamedTuple):
    xp: Any  # its module, for the functions that NumPy, CuPy, torch and JAX spell alike
    solve: Callable[..., Any]  # (call, operands) runs another operation
    widen: Callable[[Array], Array]  # to the precision in which products are formed
    multiply: Callable[[Array, Array], Array] = operator.matmul  # widened matrices
    cast: Callable[[Array, Any], Array] = lambda x, dtype: x.astype(dtype, copy=False)
    # What runs a kernel on these arrays, unseen by the library; or None. With `sends=True`, the
    # arrays may be on the host.
    fused: Callable[..., Callable[..., Any] | None] = lambda *_, sends=False: None
    stays_single: Callable[[Array], bool] = lambda _: False  # as its card is slow in double
    has_values: Callable[[Array], bool] = lambda _: True  # that can be read now
    # A library without derivatives leaves out the rest.
    is_differentiated: Callable[..., bool] = lambda *_: False  # whether these arrays may be
    constant: Callable[[Array], Array] = lambda x: x  # the same values, with no derivative
    # (plain, general, x) is general(x) where derivatives may be taken, and otherwise plain(x).
    unless_differentiated: Callable[..., Any] = lambda plain, _, x: plain(x)
    inverse: Any = None  # of matrices
    diagonal_matrix: Any = None  # from (..., n) to (..., n, n)
    linearized: Any = None  # (f, x) gives what multiplies by f's Jacobian at x, or its transpose

    def product(self, *factors: Array) -> Array:
        return reduce(self.multiply, factors)


def adjoint(x: Array) -> Array:
    return x.conj().swapaxes(-1, -2) if hasattr(x, "dask") else x.conj().mT


def hermitian_part(x: Array) -> Array:
    """Exactly Hermitian, since addition commutes."""
    half = x / 2
    return half + adjoint(half)


def from_triangle(xp: Any, a: Array, lower: bool) -> Array:
    """The Hermitian matrices, but for any imaginary part of their diagonal."""
    return xp.tril(a) + adjoint(xp.tril(a, -1)) if lower else xp.triu(a) + adjoint(xp.triu(a, 1))


def diagonal(x: Array) -> Array:
    return x.diagonal(0, -2, -1).real


def pairs(x: Array) -> tuple[Array, Array]:
    """(x[i], x[j]), to broadcast to the entries [i, j] of matrices."""
    return x[..., :, None], x[..., None, :]


def steps(x: Array) -> Array:
    """x[i] - x[j]."""
    left, right = pairs(x)
    return left - right


def sums(x: Array) -> Array:
    left, right = pairs(x)
    return left + right
