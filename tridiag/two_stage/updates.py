"""The updates of a reduction to band form, when they are held back.

Each panel gives an update A -= V Wᴴ + W Vᴴ. GEMMs of one panel's width are bound by memory, so the
updates of several are kept as rows vw = [Vᴴ; Wᴴ; …] and wv = [Wᴴ; Vᴴ; …], and applied together.
The kernels and the tasks of a tiled solve both do so, with the products stated here.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from stedc.records import Array
from stedc.tridiag.runs import multiply_in_runs, product_runs
from stedc.tridiag.two_stage.weights import update_weights


class Algebra(NamedTuple):
    """Each takes the arguments of its namesake among the kernels' launchers."""

    empty: Callable[..., Array]
    gemm: Callable[..., None]
    gemm_in_runs: Callable[..., None]
    update_weights: Callable[[Array, Array, int], Array]


def subtract(algebra: Algebra, vw: Array, wv: Array, a: Array) -> None:
    """a -= vwᴴ wv."""
    algebra.gemm(vw, wv, a, "CN", -1, 1)


def complete_update(algebra: Algebra, rows: Array, t: Array, b: int, w: Array) -> None:
    """Fill w with a panel's Wᴴ, from rows = [wv; Vᴴ A; Vᴴ] for an A without the held updates."""
    (batch, count, _), v = t.shape, rows[:, -t.shape[1] :]
    products = algebra.empty((batch, count, rows.shape[1]), t.dtype)
    algebra.gemm_in_runs(v, rows, products, rows.shape[2], "NC")
    algebra.gemm(algebra.update_weights(products, t, b), rows, w)


def _gemm(
    a: Array, b: Array, out: Array, form: str = "NN", alpha: float = 1, beta: float = 0
) -> None:
    a, b = (x if letter == "N" else x.mT.conj() for x, letter in zip((a, b), form, strict=True))
    product = (alpha * a) @ b
    out[...] = beta * out + product if beta else product


def _gemm_in_runs(a: Array, b: Array, out: Array, n: int, form: str = "NN") -> None:
    out[...] = multiply_in_runs(a, b if form == "NN" else b.mT.conj(), product_runs(a.shape[2], n))


NUMPY = Algebra(np.empty, _gemm, _gemm_in_runs, update_weights)
