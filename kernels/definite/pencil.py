"""A generalised problem as a standard one, and back (LAPACK: sygst, sygvd)."""

from stedc.constants import NO_CONVERGENCE, OVERFLOW
from stedc.kernels.definite.cholesky import solve_triangular
from stedc.kernels.launch import queue
from stedc.kernels.launch.operations import Kernel
from stedc.kernels.launch.source import constants
from stedc.kernels.scaling.mirror import mirror_tiles
from stedc.kernels.scaling.status import StatusRule, rescale, set_status
from stedc.kernels.tuning.tuning import Tuning
from stedc.records import Array, Cholesky, Scaled
from stedc.status import Solution

FILE = "definite/pencil.cu"
CUDA = constants(FILE)


def standardize(a: Array, u: Array, type: int, *, tuning: Tuning) -> Array:
    """In place. See the twin for why it ends with the Hermitian part."""
    if type == 1:
        exchange_tiles(solve_triangular(u, a, adjoint=True, tuning=tuning), average=False)
        solve_triangular(u, a, adjoint=True, tuning=tuning)
    else:
        half = queue.empty(a.shape, a.dtype)
        queue.gemm(u, a, half)
        queue.gemm(half, u, a, "NC")
    return exchange_tiles(a, average=True)


def exchange_tiles(a: Array, average: bool) -> Array:
    """The adjoint of a, or with `average` its Hermitian part, in place."""
    batch, n, _ = a.shape
    kernel = Kernel(FILE, "exchange_tiles", (a.dtype, average))
    queue.launch(kernel, mirror_tiles(batch, n), CUDA.THREADS, a, n)
    return a


def recover(v: Array, u: Array, type: int, *, tuning: Tuning) -> Array:
    if type != 3:
        return solve_triangular(u, v, adjoint=False, tuning=tuning)
    product = queue.empty(v.shape, v.dtype)
    queue.gemm(u, v, product, "CN")
    return product


def finish_pencil(
    solution: Solution, a: Scaled, b: Scaled, factor: Cholesky, type: int
) -> Solution:
    w, v, info = solution
    rows = w.reshape(len(w), 1, -1)
    found = [rescale(rows, (a.exponent, 2), (b.exponent, -2 if type == 1 else 2))]
    if v is not None:
        found.append(rescale(v, (b.exponent, 1 if type == 3 else -1)))
    return set_status(
        solution,
        *map(StatusRule, (a.info, b.info, factor.info)),
        StatusRule(info, only=NO_CONVERGENCE),
        *(StatusRule(flags, code=OVERFLOW) for flags in found),
    )
