"""Which kernels a call would launch, and the shapes at which that changes. Nothing is run."""

from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.typing import DTypeLike

from stedc import pipeline
from stedc.arrays import real_dtype
from stedc.calculus.singular_functions import Cutoff
from stedc.gpu import runtime
from stedc.gpu.operations import Kernel, Launch
from stedc.kernels.calculus import given_function, singular_functions, triplets
from stedc.kernels.launch import queue
from stedc.kernels.launch.tracing import TracedArray
from stedc.kernels.padding import batch
from stedc.pipeline import Wanted
from stedc.records import Array
from stedc.solvers import linear, pencil, rank_one
from stedc.stages import Stages
from stedc.status import Solution
from stedc.svd_pipeline import WantedTriplets, solve_svd


def run_definite_solvers(a: Array, b: Array, stages: Stages) -> Solution:
    """Every pipeline that takes a definite B, so that all of their kernels are launched."""
    assert a.shape == b.shape, "a pipeline's operands have the whole batch"
    linear.solve(b, a, linear.System(), stages)
    linear.solve_factored(*pencil.factor(b, Wanted(), stages), a, linear.System(), stages)
    linear.solve(b, a[:, :, :2], linear.System(), stages)
    linear.solve(b[:1], a[:1, :, :2], linear.System(), stages)
    truncating = Wanted(rcond=0.9)
    pencil.solve_factored(a, *pencil.factor(b, truncating, stages), truncating, stages)
    pencil.solve_shifted(b, b, Wanted(sigma=-1.0), stages)
    stages.check_hermitian(b, 1e-7)
    pencil.solve(a, b, Wanted(type=3), stages)
    return pencil.solve(a, b, Wanted(tolerance=(0.0, 0.0)), stages)


def run_singular_functions(a: Array, stages: Stages) -> None:
    """The polar factors and the pseudo-inverse of a, and reverse mode through them and its SVD."""
    u, s, vh, _ = solved = solve_svd(a, WantedTriplets(), stages)
    triplets.gradient(u, s, vh, u, s, vh)
    x, inverses = singular_functions.pseudo_inverse(solved, Cutoff(0.0, None, 1e-3))
    singular_functions.pseudo_inverse_gradient(u, s, vh, inverses, x)
    for left in False, True:
        factors = singular_functions.polar_factors(u, s, vh, left)
        singular_functions.polar_gradient(u, s, vh, *factors, left)


def run_given_function(a: Array, stages: Stages) -> None:
    """The kernels for a caller's own f, with the eigenvalues in place of its samples."""
    w, v, info = pipeline.solve_dense(a, Wanted(), stages)
    given_function.find_failures(w, w, info, queue.empty(len(w), w.dtype))
    given_function.gradients(w, v, a, w, w, w, w[:, 0])


def run_rank_one(a: Array, stages: Stages) -> Solution:
    """The eigenpairs of a, updated by the first row of its eigenvectors."""
    w, v, _ = pipeline.solve_dense(a, Wanted(), stages)
    assert v is not None
    return rank_one.solve(w, v[:, 0], w[:, 0], v, Wanted(), stages)


def run_padding(a: Array, orders: list[int], lower: bool, stages: Stages) -> None:
    """Pad leading blocks of the first matrix of a, and cut the results in both ways."""

    def address(x: Array) -> int:
        return 0 if isinstance(x, TracedArray) else runtime().address(x)

    n = a.shape[1]
    results = [(queue.empty(x, real_dtype(a.dtype)), queue.empty((x, x), a.dtype)) for x in orders]
    pairs = zip(orders, results, strict=True)
    table = np.array([(address(a), n, 1, x, *map(address, own)) for x, own in pairs], np.int64)
    members = queue.empty(table.shape, np.int64)
    batch.write_members(table, address(members))
    options = batch.Batch(n, a.dtype.name, lower, (0, 1), with_zeros=True)
    padded, *arranged = batch.pad(members, options)
    w, v, info = pipeline.solve_dense(padded, Wanted(lower), stages)
    batch.cut(members, *arranged, w, v, info, options)
    options = options._replace(subset=None, with_zeros=False)
    padded, *arranged = batch.pad(members, options)
    batch.cut(members, *arranged, None, padded, info, options)


def kernels_of(function: Callable[..., object], *arguments: object) -> list[Kernel]:
    """Those that it launches, in order, for arguments whose arrays are traced."""
    _, queued = queue.trace(function, *arguments)
    return [what.kernel for _, _, what in queued if isinstance(what, Launch)]


def thresholds(
    shape_of: Callable[[int], tuple], dtype: DTypeLike, last: int, stages: Stages
) -> list[int]:
    """Each x < last where the shapes of x and x + 1 launch different kernels, by bisection."""

    @cache
    def kernels(x: int) -> set[Kernel]:
        a = TracedArray.new(shape_of(x), dtype)
        return set(kernels_of(pipeline.solve_dense, a, Wanted(), stages))

    def between(low: int, high: int) -> list[int]:
        if kernels(low) == kernels(high):
            return []
        middle = (low + high) // 2
        return [low] if middle == low else between(low, middle) + between(middle, high)

    return between(1, last)
