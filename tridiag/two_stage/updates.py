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


class Algebra(NamedTuple):
    """Each takes the arguments of its namesake in the kernels' `queue.py` or `products.py`."""

    empty: Callable[..., Array]
    gemm: Callable[..., None]
    gemm_in_runs: Callable[..., None]


def subtract(algebra: Algebra, vw: Array, wv: Array, a: Array) -> None:
    """a -= vwᴴ wv."""
    algebra.gemm(vw, wv, a, "CN", -1, 1)


def complete_product(
    algebra: Algebra, x: Array, v: Array, t: Array, vw: Array | None, wv: Array | None
) -> None:
    """Turn x = Vᴴ A, for an A that has not seen the held updates, into the X with Wᴴ = Tᴴ X.

    X = Y - ½ (Y V) T Vᴴ, where Y = Vᴴ (A - vwᴴ wv). The rows of v are Vᴴ.
    """
    (empty, gemm, gemm_in_runs), n = algebra, v.shape[2]
    if vw is not None:
        overlap = empty((*v.shape[:2], vw.shape[1]), v.dtype)
        gemm_in_runs(v, vw, overlap, n, "NC")
        gemm(overlap, wv, x, "NN", -1, 1)
    yv, yvt = (empty(t.shape, v.dtype) for _ in range(2))
    gemm_in_runs(x, v, yv, n, "NC")
    gemm(yv, t, yvt)
    gemm(yvt, v, x, "NN", -0.5, 1)


def _gemm(
    a: Array, b: Array, out: Array, form: str = "NN", alpha: float = 1, beta: float = 0
) -> None:
    a, b = (x if letter == "N" else x.mT.conj() for x, letter in zip((a, b), form, strict=True))
    product = (alpha * a) @ b
    out[...] = beta * out + product if beta else product


def _gemm_in_runs(a: Array, b: Array, out: Array, n: int, form: str = "NN") -> None:
    out[...] = multiply_in_runs(a, b if form == "NN" else b.mT.conj(), product_runs(a.shape[2], n))


NUMPY = Algebra(np.empty, _gemm, _gemm_in_runs)
