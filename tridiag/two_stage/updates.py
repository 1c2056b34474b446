"""The updates of a reduction to band form, when they are held back.

Each panel gives an update A -= V Wᴴ + W Vᴴ. GEMMs of one panel's width are bound by memory, so the
updates of several are kept as rows vw = [Vᴴ; Wᴴ; …] and wv = [Wᴴ; Vᴴ; …], and applied together.
The kernels and the tasks of a tiled solve both do so, with the products stated here.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from stedc.records import Array
from stedc.scaling.powers import largest_part, times_power_of_two
from stedc.tridiag.runs import multiply_in_runs, product_runs
from stedc.tridiag.two_stage.weights import update_weights


class Blas(NamedTuple):
    """Each takes the arguments of its namesake among the kernels' launchers."""

    empty: Callable[..., Array]
    gemm: Callable[..., None]
    plain_gemm: Callable[..., None]  # `queue.gemm`, which keeps the digits of every term
    gemm_in_runs: Callable[..., None]
    update_weights: Callable[[Array, Array, int], Array]
    balance: Callable[[Array, Array, Array, Array], None]


def subtract(blas: Blas, vw: Array, wv: Array, a: Array) -> None:
    """a -= vwᴴ wv."""
    blas.gemm(vw, wv, a, "CN", -1, 1)


def complete_update(blas: Blas, rows: Array, t: Array, b: int, w: Array) -> None:
    """Fill w with a panel's Wᴴ, from rows = [wv; Vᴴ A; Vᴴ] for an A without the held updates."""
    (batch, count, _), v = t.shape, rows[:, -t.shape[1] :]
    products = blas.empty((batch, count, rows.shape[1]), t.dtype)
    blas.gemm_in_runs(v, rows, products, rows.shape[2], "NC")
    blas.plain_gemm(blas.update_weights(products, t, b), rows, w)


def balance(v: Array, w: Array, v_again: Array, w_again: Array) -> None:
    """Give each row of Vᴴ the size of its row of Wᴴ, in place, and copy both. V Wᴴ stays as it is.

    A split product scales a column of [Vᴴ; Wᴴ] as a whole. V is near 1 and W as large as the
    matrix that is left, so otherwise the smaller of the two would lose its digits.
    """
    largest = largest_part(w).max(axis=2, keepdims=True, initial=0)
    half = np.frexp(largest)[1] >> 1
    v_again[...] = v[...] = times_power_of_two(v, half) * (largest > 0)
    w_again[...] = w[...] = times_power_of_two(w, -half)


def _gemm(
    a: Array, b: Array, out: Array, form: str = "NN", alpha: float = 1, beta: float = 0
) -> None:
    a, b = (x if letter == "N" else x.mT.conj() for x, letter in zip((a, b), form, strict=True))
    product = (alpha * a) @ b
    out[...] = beta * out + product if beta else product


def _gemm_in_runs(a: Array, b: Array, out: Array, n: int, form: str = "NN") -> None:
    out[...] = multiply_in_runs(a, b if form == "NN" else b.mT.conj(), product_runs(a.shape[2], n))


NUMPY = Blas(np.empty, _gemm, _gemm, _gemm_in_runs, update_weights, balance)
