"""A generalised problem as a standard one, and back (LAPACK: sygst, sygvd)."""

from stedc.constants import NO_CONVERGENCE, OVERFLOW
from stedc.kernels.definite.cholesky import row_major, solve_triangular
from stedc.kernels.launch import queue
from stedc.kernels.launch.operations import Kernel, ceil_div
from stedc.kernels.launch.source import constants
from stedc.kernels.scaling.mirror import mirror_tiles
from stedc.kernels.scaling.status import StatusRule, rescale, set_status
from stedc.kernels.tuning.tuning import Tuning
from stedc.records import Array, Cholesky, Scaled
from stedc.status import Solution

FILE = "definite/pencil.cu"
CUDA = constants(FILE)
SIDE = 16  # threads along each side of a diagonal block
BLOCK = 4 * SIDE  # the most rows of one


def standardize(a: Array, u: Array, type: int, *, tuning: Tuning) -> Array:
    """In place. The twin says why each type takes its own way."""
    if type == 1:
        _divide_both_sides(a, u, tuning)
        return a
    half = queue.empty(a.shape, a.dtype)
    queue.gemm(u, a, half)
    queue.gemm(half, u, a, "NC")
    return make_hermitian(a)


def _divide_both_sides(a: Array, u: Array, tuning: Tuning) -> None:
    """U⁻ᴴ A U⁻¹, from the upper triangle of A to both of its triangles, by halves."""
    batch, n, _ = a.shape
    if n <= BLOCK:
        kernel = Kernel(FILE, "divide_block", (a.dtype, 1 << ((n - 1) // SIDE).bit_length()))
        queue.launch(kernel, batch, SIDE * SIDE, row_major(a), row_major(u), n)
        return
    half = BLOCK * ceil_div(n, 2 * BLOCK)
    top, rest = slice(0, half), slice(half, n)
    corner, rows, columns, coupling = (
        a[:, top, top],
        a[:, top, rest],
        a[:, rest, top],
        u[:, top, rest],
    )
    _divide_both_sides(corner, u[:, top, top], tuning)
    solve_triangular(u[:, top, top], rows, True, tuning)
    queue.gemm(corner, coupling, rows, "NN", -0.5, 1)
    queue.gemm(coupling, rows, a[:, rest, rest], "CN", -1, 1)
    queue.gemm(rows, coupling, a[:, rest, rest], "CN", -1, 1)
    queue.gemm(corner, coupling, rows, "NN", -0.5, 1)
    _copy_adjoint(rows, columns)
    _copy_adjoint(solve_triangular(u[:, rest, rest], columns, True, tuning), rows)
    _divide_both_sides(a[:, rest, rest], u[:, rest, rest], tuning)


def _copy_adjoint(x: Array, out: Array) -> None:
    batch, rows, columns = x.shape
    tiles = batch * ceil_div(rows, CUDA.TILE) * ceil_div(columns, CUDA.TILE)
    arguments = row_major(x), rows, columns, row_major(out)
    queue.launch(Kernel(FILE, "copy_adjoint", (x.dtype,)), tiles, CUDA.THREADS, *arguments)


def make_hermitian(a: Array) -> Array:
    """The Hermitian part of a, in place."""
    batch, n, _ = a.shape
    queue.launch(
        Kernel(FILE, "make_hermitian", (a.dtype,)), mirror_tiles(batch, n), CUDA.THREADS, a, n
    )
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
