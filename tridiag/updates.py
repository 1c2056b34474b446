"""The updates of a reduction to band form, when they are held back.

Each panel gives an update A -= V Wᴴ + W Vᴴ. GEMMs of one panel's width are bound by memory, so the
updates of several are kept as rows vw = [Vᴴ; Wᴴ; …] and wv = [Wᴴ; Vᴴ; …], and applied together.
The kernels and the tasks of a tiled solve both do so, with the products stated here.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from stedc.records import Array
from stedc.tridiag.runs import product_runs

HELD_PANELS = 4


class Algebra(NamedTuple):
    """Both take the arguments of their namesakes in `kernels/queue.py`."""

    empty: Callable[..., Array]
    gemm: Callable[..., None]


def multiply_in_runs(
    algebra: Algebra, a: Array, b: Array, out: Array, n: int, form: str = "NN"
) -> None:
    """out = a b, or a bᴴ for the form "NC", in a solve of order n: see `runs.py`."""
    for run in product_runs(a.shape[2], n):
        part = b[:, run] if form == "NN" else b[:, :, run]
        algebra.gemm(a[:, :, run], part, out, form, 1, int(run.start > 0))


def subtract(algebra: Algebra, vw: Array, wv: Array, a: Array) -> None:
    """a -= vwᴴ wv."""
    algebra.gemm(vw, wv, a, "CN", -1, 1)


def complete_product(
    algebra: Algebra, x: Array, v: Array, t: Array, vw: Array | None, wv: Array | None
) -> None:
    """Turn x = Vᴴ A, for an A that has not seen the held updates, into the X with Wᴴ = Tᴴ X.

    X = Y - ½ (Y V) T Vᴴ, where Y = Vᴴ (A - vwᴴ wv). The rows of v are Vᴴ.
    """
    empty, gemm = algebra
    if vw is not None:
        overlap = empty((*v.shape[:2], vw.shape[1]), v.dtype)
        gemm(v, vw, overlap, "NC")
        gemm(overlap, wv, x, "NN", -1, 1)
    yv, yvt = (empty(t.shape, v.dtype) for _ in range(2))
    gemm(x, v, yv, "NC")
    gemm(yv, t, yvt)
    gemm(yvt, v, x, "NN", -0.5, 1)


def _gemm(
    a: Array, b: Array, out: Array, form: str = "NN", alpha: float = 1, beta: float = 0
) -> None:
    a, b = (x if letter == "N" else x.mT.conj() for x, letter in zip((a, b), form, strict=True))
    product = (alpha * a) @ b
    out[...] = beta * out + product if beta else product


NUMPY = Algebra(np.empty, _gemm)
