"""The first stage: dense to band, nearly all of it in GEMMs (LAPACK: sy2sb).

Each panel gives an update A -= V Wᴴ + W Vᴴ. GEMMs of one panel's width are bound by memory, so the
updates of several are held back, as rows [Vᴴ; Wᴴ; …] and [Wᴴ; Vᴴ; …], and applied together.
"""

from stedc.kernels import queue
from stedc.kernels.band.factor import factor_panel, new_mailboxes
from stedc.kernels.tridiag.blocked import triangular_factors
from stedc.records import MAX_BANDWIDTH, Array

B = MAX_BANDWIDTH
HELD_PANELS = 4


def reduce_to_band(a: Array) -> Array:
    """Reduce a (batch, n, n) in place, in its upper triangle. Returns the reflectors' tau."""
    batch, n, _ = a.shape
    tau = queue.zeros((batch, n), a.dtype)
    vw, wv = (queue.empty((batch, 2 * B * HELD_PANELS, n), a.dtype) for _ in range(2))
    mailboxes = [new_mailboxes(a.dtype) for _ in range(batch)]
    held = 0
    for start in range(0, n - B, B):
        rows, rest = slice(start, start + B), slice(start + B, n)
        if held:
            _subtract_held(vw[:, :held], wv[:, :held], a, rows, slice(start, n))
        first, second = slice(held, held + B), slice(held + B, held + 2 * B)
        v, gram = vw[:, first, rest], queue.empty((batch, 1, B, B), a.dtype)
        for i, mail in enumerate(mailboxes):
            factor_panel(a[i, rows, rest], v[i], wv[i, second, rest], gram[i], tau[i, rows], mail)
        t = triangular_factors(gram, tau[:, rows], min(B, n - rest.start))[:, 0]
        x = _product_with(v, t, a[:, rest, rest], vw[:, :held, rest], wv[:, :held, rest])
        for w in vw[:, second, rest], wv[:, first, rest]:
            queue.gemm(t, x, w, "CN")
        held += 2 * B
        if held == vw.shape[1] or n - rest.start <= B:
            _subtract_held(vw[:, :held], wv[:, :held], a, rest, rest)
            held = 0
    return tau


def _subtract_held(vw: Array, wv: Array, a: Array, rows: slice, columns: slice) -> None:
    queue.gemm(vw[:, :, rows], wv[:, :, columns], a[:, rows, columns], "CN", -1, 1)


def _product_with(v: Array, t: Array, a: Array, vw: Array, wv: Array) -> Array:
    """X with Wᴴ = Tᴴ X: Y - ½ (Y V) T Vᴴ, where Y = Vᴴ (a - vwᴴ wv). The rows of v are Vᴴ."""
    batch, held, _ = vw.shape
    x = queue.empty(v.shape, v.dtype)
    queue.gemm(v, a, x)
    if held:
        overlap = queue.empty((batch, B, held), v.dtype)
        queue.gemm(v, vw, overlap, "NC")
        queue.gemm(overlap, wv, x, "NN", -1, 1)
    yv, yvt = (queue.empty((batch, B, B), v.dtype) for _ in range(2))
    queue.gemm(x, v, yv, "NC")
    queue.gemm(yv, t, yvt)
    queue.gemm(yvt, v, x, "NN", -0.5, 1)
    return x
