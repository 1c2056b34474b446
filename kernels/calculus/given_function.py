"""What a caller's own f needs beside the kernels of the stock functions.

w and f's samples are (batch, n), and v is (batch, n, n). Every array may have any strides.
"""

from typing import NamedTuple

import numpy as np

from stedc.kernels.calculus.entrywise import (
    View,
    launch,
    mirrored,
    multiply,
    packed,
    packed_rows,
)
from stedc.kernels.launch import queue
from stedc.records import Array

FILE = "calculus/given_function.cu"


class Gradients(NamedTuple):
    a: Array  # exactly Hermitian
    values: Array


def find_failures(w: Array, values: Array, info: Array, eigenvalue: Array) -> None:
    """Where `info` says that f has failed, `eigenvalue` gets the first w at which it has."""
    arguments = packed_rows(w), packed_rows(values), w.shape[1], info
    launch(FILE, "find_failure", eigenvalue.reshape(-1, 1, 1), *arguments)


def gradients(
    w: Array, v: Array, grad: Array, values: Array, slopes: Array, apart: Array, largest: Array
) -> Gradients:
    """V (D ∘ the Hermitian part of Vᴴ grad V) Vᴴ, and the diagonal of that part.

    The products have the precision of the matrices. `largest` (batch,) is the largest of |values|.
    """
    basis, grad_values = View(v), queue.empty(w.shape, w.dtype)
    projected = multiply(multiply(basis.adjoint, View(grad)), basis)
    samples = *map(packed_rows, (w, values, slopes, apart, largest)), float(np.finfo(w.dtype).eps)
    inner = queue.empty(v.shape, v.dtype)
    launch(FILE, "weigh_by_samples", inner, samples, packed(projected), grad_values)
    whole = multiply(multiply(basis, View(inner)), basis.adjoint).stored
    return Gradients(mirrored(whole, whole), grad_values)
