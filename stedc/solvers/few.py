"""A few eigenpairs of long tridiagonal matrices, in time and memory linear in n.

Bisection finds the eigenvalues, and a twisted factorisation each vector. Where eigenvalues are too
close for that to give independent vectors, the caller takes the tree instead.
"""

import numpy as np

from stedc.arrays import move, namespace
from stedc.operation import Window
from stedc.pipeline import one_leaf
from stedc.records import Array, Solved
from stedc.solvers.windows import covering
from stedc.stages import Stages
from stedc.status import Solution

LONG_FROM = 8192  # the order from which the tree takes longer than the sweeps
ROWS_PER_PAIR = 64  # with fewer rows for each wanted pair, it does not

_EPS = float(np.finfo(np.float64).eps)


def are_few(n: int, k: int) -> bool:
    return n >= max(LONG_FROM, ROWS_PER_PAIR * k)


def indices_in(d: Array, e: Array, window: Window, stages: Stages) -> range:
    """Those of any matrix's eigenvalues in the window. It waits for the GPU."""
    assert stages.fused.sturm
    torn = one_leaf(d, e, stages)
    with np.errstate(over="ignore"):
        ends = np.ldexp(window, -move(torn.exponent, "cpu")[:, None]).clip(-4, 4)
    counts = stages.fused.sturm.count_up_to(torn.d, torn.e, move(ends, stages.device))
    return covering(move(counts, "cpu"))


def eigenvalues(d: Array, e: Array, indices: range, stages: Stages) -> Solution:
    assert stages.fused.sturm
    torn = one_leaf(d, e, stages)
    _, w = stages.fused.sturm.bisect(torn.d, torn.e, indices)
    return stages.finish(Solved(w, None, None), (torn,))


def eigenpairs(d: Array, e: Array, indices: range, stages: Stages) -> Solution | None:
    """None unless the vectors are sound, which it waits for the GPU to learn."""
    assert stages.fused.sturm
    torn, sturm = one_leaf(d, e, stages), stages.fused.sturm
    wide, w = sturm.bisect(torn.d, torn.e, indices)
    z = _orthonormalized(sturm.twisted_vectors(torn.d, torn.e, wide))
    if z is None or not _largest_residual(torn.d, torn.e, wide, z) <= d.shape[1] * _EPS:
        return None
    return stages.finish(Solved(w, z.swapaxes(1, 2).astype(d.dtype, order="C"), None), (torn,))


@np.errstate(all="ignore")
def _orthonormalized(z: Array) -> Array | None:
    """The nearest orthonormal rows, by Newton and Schulz's iteration; None if they are not near.

    Two vectors overlap by eps over the gap of their eigenvalues, so removing that overlap adds only
    eps to a residual. An overlap that is mere rounding is left, which spares the tiny components.
    """
    xp = namespace(z)
    z /= xp.sqrt((z * z).sum(axis=2, keepdims=True))
    while True:
        error = z @ z.swapaxes(1, 2) - xp.eye(z.shape[1])
        if not (size := float(abs(error).sum(axis=2).max())) < 0.5:
            return None
        z -= xp.where(abs(error) > 4 * _EPS, error / 2, 0) @ z
        if size * size < _EPS:
            return z


def _largest_residual(d: Array, e: Array, w: Array, z: Array) -> float:
    residuals, couplings = (d[:, None] - w[:, :, None]) * z, e[:, None, :-1]
    residuals[..., 1:] += couplings * z[..., :-1]
    residuals[..., :-1] += couplings * z[..., 1:]
    return float(abs(residuals).sum(axis=2).max())
