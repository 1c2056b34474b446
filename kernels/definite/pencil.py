"""A generalised problem as a standard one, and back (LAPACK: sygst, sygvd)."""

from stedc.constants import NO_CONVERGENCE, OVERFLOWED
from stedc.gpu.operations import Kernel, ceil_div
from stedc.kernels.definite.cholesky import row_major, solve_triangular, substitute
from stedc.kernels.launch import queue
from stedc.kernels.scaling.mirror import mirror_tiles
from stedc.kernels.scaling.status import StatusRule, rescale, set_status
from stedc.kernels.shapes import Passes
from stedc.kernels.tuning.tuning import Tuning
from stedc.records import Array, Cholesky, Scaled
from stedc.status import Solution

FILE = "definite/pencil.cu"
SIDE = 16  # threads along each side of a diagonal block
BLOCK = 4 * SIDE  # the most rows of one


def standardize(a: Array, u: Array, type: int) -> Array:
    """In place. The twin says why each type takes its own way."""
    if type == 1:
        _divide_both_sides(a, u, slice(0, a.shape[1]))
        return a
    half = queue.empty(a.shape, a.dtype)
    queue.gemm(u, a, half)
    queue.gemm(half, u, a, "NC")
    return make_hermitian(a)


def _divide_both_sides(a: Array, u: Array, own: slice) -> None:
    """U⁻ᴴ A U⁻¹ in the diagonal block `own`, from its upper triangle to both, by halves.

    The rest of those rows is divided from the left on the way. So the substitutions of all
    levels, which the twin makes one after another, take one launch for each smallest block.
    """
    (batch, n, _), size = a.shape, own.stop - own.start
    if size <= BLOCK:
        kernel = Kernel(FILE, "divide_block", (a.dtype, 1 << ((size - 1) // SIDE).bit_length()))
        blocks = row_major(a[:, own, own]), row_major(u[:, own, own])
        queue.launch(kernel, batch, SIDE * SIDE, *blocks, size)
        if size < n:
            substitute(u[:, own, own], a[:, own], adjoint=True, skipped=own)
        return
    middle = own.start + BLOCK * ceil_div(size, 2 * BLOCK)
    top, rest = slice(own.start, middle), slice(middle, own.stop)
    corner, rows, coupling = a[:, top, top], a[:, top, rest], u[:, top, rest]
    _divide_both_sides(a, u, top)
    queue.gemm(corner, coupling, rows, "NN", -0.5, 1)
    queue.gemm(coupling, a[:, top, middle:], a[:, rest, middle:], "CN", -1, 1)
    if own.start:
        queue.gemm(coupling, a[:, top, : own.start], a[:, rest, : own.start], "CN", -1, 1)
    queue.gemm(rows, coupling, a[:, rest, rest], "CN", -1, 1)
    queue.gemm(corner, coupling, rows, "NN", -0.5, 1)
    _copy_adjoint(rows, a[:, rest, top])
    _divide_both_sides(a, u, rest)
    _copy_adjoint(a[:, rest, top], rows)


def _copy_adjoint(x: Array, out: Array) -> None:
    batch, rows, columns = x.shape
    tiles = batch * ceil_div(rows, Passes.TILE) * ceil_div(columns, Passes.TILE)
    arguments = row_major(x), rows, columns, row_major(out)
    queue.launch(Kernel(FILE, "copy_adjoint", (x.dtype,)), tiles, Passes.THREADS, *arguments)


def make_hermitian(a: Array) -> Array:
    """The Hermitian part of a, in place."""
    batch, n, _ = a.shape
    queue.launch(
        Kernel(FILE, "make_hermitian", (a.dtype,)), mirror_tiles(batch, n), Passes.THREADS, a, n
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
        *(StatusRule(flags, code=OVERFLOWED) for flags in found),
    )
