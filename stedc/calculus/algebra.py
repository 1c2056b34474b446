"""What the formulas need of an array library."""

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

from stedc.records import Array


class Algebra(NamedTuple):
    xp: Any  # its module, for the functions that NumPy, CuPy, torch and JAX spell alike
    constant: Callable[[Array], Array]  # the same values, with no derivative
    widen: Callable[[Array], Array]  # to the precision in which products are formed
    cast: Callable[[Array, Any], Array]
    multiply: Callable[[Array, Array], Array] = operator.matmul  # widened square matrices
    # A library without derivatives leaves these out.
    inverse: Any = None  # of matrices
    diagonal_matrix: Any = None  # from (..., n) to (..., n, n)
    slopes: Any = None  # (f, x) gives f′(x), for an f that maps entries one by one

    def product(self, *factors: Array) -> Array:
        return reduce(self.multiply, factors)


def adjoint(x: Array) -> Array:
    return x.conj().mT


def hermitian_part(x: Array) -> Array:
    """Exactly Hermitian, since addition commutes."""
    half = x / 2
    return half + adjoint(half)


def diagonal(x: Array) -> Array:
    return x.diagonal(0, -2, -1).real


def pairs(x: Array) -> tuple[Array, Array]:
    """(x[i], x[j]), to broadcast to the entries [i, j] of matrices."""
    return x[..., :, None], x[..., None, :]
