"""A generalised problem as a standard one, and back (LAPACK: sygst, sygvd)."""

from stedc.kernels import queue
from stedc.kernels.definite.cholesky import solve_triangular
from stedc.kernels.scaling import copy_rows
from stedc.kernels.verdicts import Verdict, rescale, settle
from stedc.records import Array, Cholesky, Scaled
from stedc.status import NO_CONVERGENCE, OVERFLOW, Solution


def standardize(a: Array, u: Array, type: int) -> Array:
    if type == 1:
        half = solve_triangular(u, a, adjoint=True).swapaxes(1, 2)
        return solve_triangular(u, copy_rows(half, a.dtype, conjugate=True), adjoint=True)
    half = queue.empty(a.shape, a.dtype)
    queue.gemm(u, a, half)
    queue.gemm(half, u, a, "NC")
    return a


def recover(v: Array, u: Array, type: int) -> Array:
    if type != 3:
        return solve_triangular(u, v, adjoint=False)
    product = queue.empty(v.shape, v.dtype)
    queue.gemm(u, v, product, "CN")
    return product


def finish_pencil(
    solution: Solution, a: Scaled, b: Scaled, factor: Cholesky, type: int
) -> Solution:
    w, v, info = solution
    rows = w.reshape(len(w), 1, -1)
    found = [rescale(rows, rows, (a.exponent, 2), (b.exponent, -2 if type == 1 else 2))]
    if v is not None:
        found.append(rescale(v, v, (b.exponent, 1 if type == 3 else -1)))
    return settle(
        solution,
        *map(Verdict, (a.info, b.info, factor.info)),
        Verdict(info, only=NO_CONVERGENCE),
        *(Verdict(flags.after, code=OVERFLOW) for flags in found),
    )
