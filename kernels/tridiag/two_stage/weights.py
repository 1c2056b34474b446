"""The weights that combine a panel's Wᴴ, a block to every few of their columns."""

from stedc.gpu.operations import Kernel, ceil_div
from stedc.kernels.common.products import copy
from stedc.kernels.common.views import by_rows
from stedc.kernels.launch import queue
from stedc.kernels.shapes import Band, Weights
from stedc.records import Array

FILE = "tridiag/two_stage/weights.cu"


def update_weights(products: Array, t: Array, b: int) -> Array:
    assert b == t.shape[1] == Band.BANDWIDTH
    (batch, _, width), weights = products.shape, queue.empty(products.shape, t.dtype)
    kernel, blocks = Kernel(FILE, "update_weights", (t.dtype,)), batch * width // Weights.COLUMNS
    arguments, shared = (products, t, batch, width, weights), Weights.COLUMNS * width * t.itemsize
    queue.launch(kernel, blocks, Weights.THREADS, *arguments, shared=shared)
    return weights


def balance(v: Array, w: Array, v_again: Array, w_again: Array) -> None:
    """`v_again` holds v already. Double precision has no split products, and needs no balance."""
    if w.dtype.char in "dD":
        copy(w, w_again)
        return
    batch, rows, columns = w.shape
    kernel = Kernel(FILE, "balance_update", (w.dtype,))
    threads = 32 * min(32, ceil_div(columns, 128))
    queue.launch(kernel, batch * rows, threads, *map(by_rows, (v, w, v_again, w_again)))
