"""A stock function of small matrices from their eigenpairs, and reverse mode through it.

w is (batch, n) and v (batch, n, n). Every array may have any strides.
"""

from stedc.calculus.matrix_function import MatrixFunction
from stedc.kernels.calculus.algebra import Gradient, as_matrices, launch
from stedc.kernels.calculus.function import Composed, entries, new_composed, packed
from stedc.kernels.launch import queue
from stedc.records import Array

FILE = "calculus/small_function.cu"


def compose(a: Array, w: Array, v: Array, info: Array, function: MatrixFunction) -> Composed:
    out = new_composed(a, w, function)
    launch(FILE, "compose", w, v, entries(a, function), as_matrices(info), packed(function, w), out)
    return out


def gradient(
    w: Array, v: Array, highest: Array | None, grad: Array, function: MatrixFunction
) -> Gradient:
    out, given = Gradient(queue.empty(v.shape, v.dtype)), map(as_matrices, (highest, grad))
    launch(FILE, "function_gradient", w, v, *given, packed(function, w), out.a)
    return out
