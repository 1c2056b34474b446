"""A function of NumPy or CuPy matrices."""

import numpy as np

from stedc.api.drivers import syevd
from stedc.arrays import device_of, namespace, on_device_of
from stedc.calculus.algebra import Algebra
from stedc.calculus.matrix_function import MatrixFunction, compose
from stedc.records import Array
from stedc.status import check_function


def evaluate(a: Array, function: MatrixFunction, corner: tuple[int, ...] = ()) -> Array:
    """`corner` is the index of the first matrix, if `a` is a chunk of a batch."""
    w, v, info = syevd(a, lower=function.lower, device=function.device)
    algebra = _algebra(w)
    with on_device_of(w), np.errstate(all="ignore"):  # a failure shows as NaN
        mapped = function.of_spectrum(algebra, w, differentiable=False)
        result = compose(algebra, v, mapped.values)
        if function.check:
            check_function(mapped.status(algebra, info), function.f.name, corner)
    return result


def _algebra(w: Array) -> Algebra:
    """Products are formed in double precision, unless the card that holds w is slow at that."""
    algebra = Algebra(namespace(w), lambda x: x, _widen, _cast)
    if device_of(w) == "cpu" or w.dtype == np.float64:
        return algebra
    from stedc.kernels.common.matmul import matmul
    from stedc.kernels.launch import runtime

    slow = runtime.describe(runtime.ordinal(w)).has_slow_float64
    return algebra._replace(widen=lambda x: x, multiply=matmul) if slow else algebra


def _widen(x: Array) -> Array:
    return _cast(x, np.promote_types(x.dtype, np.float64))


def _cast(x: Array, dtype: np.dtype) -> Array:
    return x.astype(dtype, copy=False)
