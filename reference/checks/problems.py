"""The three kinds of problem whose stages are checked. Their arrays are flat batches on the host.

`solve` is the ordinary call. `judge` follows it through the stages, and ends with its `solution`.
"""

from collections.abc import Iterator
from math import prod
from typing import NamedTuple, TypeAlias

import numpy as np

from stedc.arrays import as_floating, check_square, move
from stedc.drivers import stevd, syevd, sygvd
from stedc.records import Array
from stedc.reference.checks.derived import judge_derived
from stedc.reference.checks.intermediates import (
    Intermediates,
    dense_intermediates,
    dense_part,
    explicit,
    outputs_of,
    tree_part,
)
from stedc.reference.checks.judged import Judged, failure
from stedc.reference.checks.judges import dense, pencils
from stedc.reference.checks.judges.errors import hermitian
from stedc.reference.checks.judges.truth import Truth
from stedc.reference.checks.timing import time_warm
from stedc.reference.checks.tree import judge_tree
from stedc.reference.lapack import dense as lapack
from stedc.reference.lapack import pencils as lapack_pencils
from stedc.stages import Stages
from stedc.status import Solution


class Dense(NamedTuple):
    inputs: tuple[Array]
    derived: bool  # whether to judge the stages that a dense solve does not run, too
    name: str = "syevd"

    def solve(self, a: Array, stages: Stages) -> Solution:
        return syevd(a, stages=stages)

    def judge(self, stages: Stages, solution: Solution, truth: Truth) -> Iterator[Judged]:
        (a,) = self.inputs
        kept = dense_intermediates(a, stages)
        yield from _judge_dense(a, kept, truth)
        if self.derived:
            yield from judge_derived(kept, stages, truth)
        (w, v, converged), seconds = time_warm(lambda: lapack.solve_dense(a))
        ours, theirs = (dense.eigenpairs(a, *pairs, truth) for pairs in (solution[:2], (w, v)))
        failed = failure("syevd", converged, "matrices")
        yield Judged(self.name, None, ours, theirs, failed, seconds)


class Tridiagonal(NamedTuple):
    inputs: tuple[Array, Array]
    name: str = "stevd"

    def solve(self, d: Array, e: Array, stages: Stages) -> Solution:
        return stevd(d, e, stages=stages)

    def judge(self, stages: Stages, solution: Solution, truth: Truth) -> Iterator[Judged]:
        d, e = self.inputs
        seen = outputs_of(self.solve, self.inputs, stages)
        tree = tree_part(seen, d.shape[1])
        yield from judge_tree(d, e, tree, truth)
        yield Judged("finish", None, dense.finish(tree.solved, [tree.torn], seen["finish"][0]), {})
        (w, v, converged), seconds = time_warm(lambda: lapack.solve_tree(d, e))
        ours = dense.tridiagonal_eigenpairs(d, e, solution.w, solution.v, truth)
        theirs = dense.tridiagonal_eigenpairs(d, e, w, v, truth)
        failed = failure("stedc", converged, "matrices")
        yield Judged(self.name, None, ours, theirs, failed, seconds)


class Pencil(NamedTuple):
    inputs: tuple[Array, Array]
    type: int
    name: str = "sygvd"

    def solve(self, a: Array, b: Array, stages: Stages) -> Solution:
        return sygvd(a, b, type=self.type, stages=stages)

    def judge(self, stages: Stages, solution: Solution, truth: Truth) -> Iterator[Judged]:
        (a, b), type = self.inputs, self.type
        seen = outputs_of(self.solve, self.inputs, stages)
        ((scaled_b, rows),), (factor,) = seen["equilibrate"], seen["cholesky"]
        yield Judged("equilibrate", None, pencils.equilibrate(b, *seen["equilibrate"]), {})

        their_factor, seconds = time_warm(lambda: lapack_pencils.cholesky(scaled_b.a))
        ours, theirs = (pencils.cholesky(scaled_b.a, x) for x in (factor, their_factor))
        yield Judged("cholesky", None, ours, theirs, None, seconds)

        (scaled_a,), (c,), u = seen["scale_sides"], seen["standardize"], factor.u
        yield Judged("scale_sides", None, pencils.scale_sides(a, rows, type, scaled_a), {})
        their_c, seconds = time_warm(lambda: lapack_pencils.standardize(scaled_a.a, u, type))
        ours, theirs = (pencils.standardize(scaled_a.a, u, type, x) for x in (c, their_c))
        yield Judged("standardize", None, ours, theirs, None, seconds)

        kept = dense_part(seen, stages.device)
        yield from _judge_dense(hermitian(c), kept, truth)

        (y,), (v,), (final,) = (seen[x] for x in ("recover", "scale_rows", "finish_pencil"))
        yield Judged("recover", None, pencils.recover(kept.solution.v, u, type, y), {})
        yield Judged("scale_rows", None, pencils.scale_rows(y, rows, type, v), {})
        ours = pencils.finish_pencil(kept.solution._replace(v=v), scaled_a, scaled_b, type, final)
        yield Judged("finish_pencil", None, ours, {})

        (w, v, converged), seconds = time_warm(lambda: lapack_pencils.solve_pencil(a, b, type))
        ours, theirs = (pencils.eigenpairs(a, b, type, *x) for x in (solution[:2], (w, v)))
        ours, theirs = (pencils.beside(x, theirs, a.shape[1]) for x in (ours, theirs))
        failed = failure("sygvd", converged, "matrices")
        yield Judged(self.name, None, ours, theirs, failed, seconds)


Problem: TypeAlias = Dense | Tridiagonal | Pencil


def problem_of(
    a: Array, e: Array | None = None, b: Array | None = None, type: int = 1, derived: bool = True
) -> Problem:
    """From the arguments of `check_stages`."""
    if type not in (1, 2, 3) or (b is None and type != 1):
        raise ValueError(f"type goes with b, and must be 1, 2 or 3, got {type!r}")
    if e is not None and b is not None:
        raise ValueError("give e for a tridiagonal matrix or b for a pencil, not both")
    if e is not None:
        return _tridiagonal(a, e)
    if b is not None:
        return _pencil(a, b, type)
    (a,) = _on_host(a)
    check_square(a.shape)
    return Dense((_finite("a", hermitian(_flat(a, a.shape[:-2], 2))),), derived)


def _on_host(*given: Array) -> list[Array]:
    """In their common solving dtype."""
    arrays = [move(as_floating(x), "cpu") for x in given]
    return [x.astype(np.result_type(*arrays), copy=False) for x in arrays]


def _tridiagonal(d: Array, e: Array) -> Tridiagonal:
    d, e = _on_host(d, e)
    if d.dtype.kind == "c":
        raise TypeError("a tridiagonal matrix must be real")
    if d.ndim == 0 or e.shape[-1:] != (max(d.shape[-1] - 1, 0),):
        raise ValueError(f"expected diagonals (..., n) and (..., n - 1), got {d.shape}, {e.shape}")
    batch = np.broadcast_shapes(d.shape[:-1], e.shape[:-1])
    return Tridiagonal((_finite("a", _flat(d, batch, 1)), _finite("e", _flat(e, batch, 1))))


def _pencil(a: Array, b: Array, type: int) -> Pencil:
    a, b = _on_host(a, b)
    if check_square(a.shape) != check_square(b.shape):
        raise ValueError(f"a and b must have the same order, got shapes {a.shape} and {b.shape}")
    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    a, b = (_finite(name, hermitian(_flat(x, batch, 2))) for name, x in (("a", a), ("b", b)))
    if b.size:
        Solution(None, None, lapack_pencils.cholesky(b).info.reshape(batch)).check()
    return Pencil((a, b), type)


def _flat(x: Array, batch: tuple[int, ...], axes: int) -> Array:
    """A copy of x, broadcast to `batch`, with one axis before its last `axes`."""
    core = x.shape[-axes:]
    return np.broadcast_to(x, (*batch, *core)).reshape(prod(batch), *core).copy()


def _finite(name: str, x: Array) -> Array:
    if not np.isfinite(x).all():
        raise ValueError(f"{name} must not contain infs or NaNs")
    return x


def _judge_dense(a: Array, kept: Intermediates, truth: Truth) -> Iterator[Judged]:
    scaled, ordered, d, e, q, tree, transformed, restored, solution = kept
    yield Judged("scale", None, dense.scale(a, scaled), {})
    a = ordered.a if ordered else scaled.a
    if ordered:
        yield Judged("sort_rows", None, dense.sort_rows(scaled.a, ordered), {})

    reduction, seconds = time_warm(lambda: lapack.tridiagonalize(a))
    their_q = explicit(reduction.q, "cpu", reduction.d)
    ours = dense.tridiagonalize(a, d, e, q, truth)
    theirs = dense.tridiagonalize(a, reduction.d, reduction.e, their_q, truth)
    yield Judged("tridiagonalize", None, ours, theirs, None, seconds)
    yield from judge_tree(d, e, tree, truth)

    z = tree.solved.v
    product, seconds = time_warm(lambda: reduction.q.apply(z))
    ours, theirs = (
        dense.back_transform(q, z, transformed.v),
        dense.back_transform(their_q, z, product),
    )
    yield Judged("back_transform", None, ours, theirs, None, seconds)
    if ordered:
        ours = dense.restore_rows(transformed.v, ordered.rows, restored.v)
        yield Judged("restore_rows", None, ours, {})
    yield Judged("finish", None, dense.finish(restored, (scaled, tree.torn), solution), {})
