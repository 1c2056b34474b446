"""Functions of Hermitian matrices (..., n, n), with derivatives that hold at repeated eigenvalues.

Each takes every kind of array that `linalg.eigh` does, returns matrices of that kind, which for a
real f are exactly Hermitian, and has these keywords:

    shift: is added to the eigenvalues first. A number, or an array with one for each matrix.
    rtol: eigenvalues of at most this times the largest in size then contribute nothing.
    floor: the others are then raised to at least this. A number, or an array like `shift`.
    lower: by default both triangles are read, and a matrix that is not Hermitian fails. True or
        False reads that triangle alone, as in `syevd`.
    check: wait for the GPU, and raise `LinAlgError` for a matrix that cannot be solved, or at whose
        eigenvalues the function is not finite. Otherwise that matrix's result is NaN.
    device: as in `syevd`. The products of a large NumPy array or CPU tensor are formed there too.
"""

from collections.abc import Callable, Sequence
from math import inf
from numbers import Real
from typing import TypedDict, Unpack

from stedc import dtypes
from stedc.arrays import check_square
from stedc.calculus import scalars
from stedc.calculus.given import Given
from stedc.calculus.matrix_function import MatrixFunction
from stedc.interop.dispatch import spelling
from stedc.interop.libraries import as_operand
from stedc.operation import Bound, Call
from stedc.records import Array
from stedc.selection import checked_subset
from stedc.solvers.matrix_function import APPLY, FUNCTION

__all__ = ["apply", "clip", "exp", "log", "power", "projector", "sqrt"]


class _Options(TypedDict, total=False):
    shift: float | Array
    floor: float | Array | None
    rtol: float | None
    check: bool
    lower: bool | None
    device: str | None


@spelling
def sqrt(a: Array, **options: Unpack[_Options]) -> Bound[Array]:
    """The positive semidefinite square root. An eigenvalue within rounding below 0 counts as 0."""
    return _bound(a, scalars.Sqrt(), **options)


@spelling
def log(a: Array, **options: Unpack[_Options]) -> Bound[Array]:
    """The logarithm of positive definite matrices."""
    return _bound(a, scalars.Log(), **options)


@spelling
def exp(a: Array, **options: Unpack[_Options]) -> Bound[Array]:
    """The exponential."""
    return _bound(a, scalars.Exp(), **options)


@spelling
def power(a: Array, p: float, **options: Unpack[_Options]) -> Bound[Array]:
    """Aᵖ. Unless p is an integer, A is positive definite or, for p > 0, semidefinite."""
    return _bound(a, scalars.Power(_number("p", p)), **options)


@spelling
def clip(
    a: Array, min: float | None = None, max: float | None = None, **options: Unpack[_Options]
) -> Bound[Array]:
    """The nearest matrices whose eigenvalues lie in [min, max]. None is no bound."""
    low = -inf if min is None else _number("min", min, or_else=-inf)
    high = inf if max is None else _number("max", max, or_else=inf)
    if low > high:
        raise ValueError(f"min must not exceed max, got {min} and {max}")
    return _bound(a, scalars.Clip(low, high), **options)


@spelling
def apply(
    f: Callable[[Array], Array],
    a: Array,
    *,
    derivative: Callable[[Array], Array] | None = None,
    **options: Unpack[_Options],
) -> Bound[Array]:
    """f(A), for a function that maps the ascending eigenvalues (..., n) to as many values.

    The values may be complex, and each may depend on all eigenvalues, as in w / w.sum(-1, True).
    `derivative` is f′ in the same form, for an f that maps the eigenvalues one by one. Without it,
    torch or JAX differentiates f.
    """
    if not callable(f) or not (derivative is None or callable(derivative)):
        raise TypeError("f and derivative must be functions: the call is apply(f, a)")
    return _bound(a, Given(f, derivative), **options)


@spelling
def projector(
    a: Array, subset_by_index: Sequence[int], **options: Unpack[_Options]
) -> Bound[Array]:
    """The orthogonal projector onto the eigenvectors lo <= index <= hi, counted from 0.

    It has no derivative where the subset cuts through a repeated eigenvalue.
    """
    if subset_by_index is None:
        raise ValueError("subset_by_index must be two integers (lo, hi), got None")
    a = as_operand(a)
    n = check_square(tuple(a.shape))
    low, high = checked_subset(subset_by_index, n) or (0, n - 1)
    return _bound(a, scalars.Indicator(low, high + 1), **options)


def _bound(
    a: Array,
    f: scalars.Scalar,
    *,
    shift: float | Array = 0.0,
    floor: float | Array | None = None,
    rtol: float | None = None,
    check: bool = True,
    lower: bool | None = None,
    device: str | None = None,
    **unknown: object,
) -> Bound[Array]:
    if unknown:
        known = ", ".join(_Options.__annotations__)
        raise TypeError(f"{f.name} takes no keyword {min(unknown)!r}; its options are {known}")
    a, (shift, shifts) = as_operand(a), _number_or_array("shift", shift, 0.0)
    floor, floors = _number_or_array("floor", -inf if floor is None else floor, -inf)
    if rtol is not None and (rtol := _number("rtol", rtol)) < 0:
        raise ValueError(f"rtol must not be negative, got {rtol}")
    eps, lower = dtypes.eps(dtypes.name_of(a.dtype)), None if lower is None else bool(lower)
    function = MatrixFunction(f, shift, floor, rtol, lower, eps)
    call = Call(APPLY if isinstance(f, Given) else FUNCTION, function, None, device, bool(check))
    return Bound(call, (a, shifts, floors), lambda found: found.result)


def _number_or_array(name: str, x: float | Array, neutral: float) -> tuple[float, Array | None]:
    if isinstance(x, Real):
        return _number(name, float(x), or_else=neutral), None
    x = as_operand(x)
    if not dtypes.name_of(x.dtype).startswith(("float", "bfloat", "int", "uint")):
        raise TypeError(f"{name} must be a real number or an array of them, got {x.dtype}")
    return neutral, x


def _number(name: str, x: float, or_else: float | None = None) -> float:
    """x, which is finite, or else that one infinity."""
    if not isinstance(x, Real):
        raise TypeError(
            f"{name} must be a real number, got a {type(x).__name__}: "
            "a function with other arrays than shift and floor goes to spectral.apply"
        )
    if not -inf < float(x) < inf and x != or_else:
        raise ValueError(f"{name} must be finite, got {x}")
    return float(x)
