"""A solve, followed through its stages."""

from collections.abc import Iterator
from math import prod
from typing import Any, NamedTuple

import numpy as np

from stedc.arrays import move
from stedc.drivers import stevd, syevd, sygvd
from stedc.operation import layout_of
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
from stedc.status import Solution, raise_failure


class Subject(NamedTuple):
    """A solver, and flat batches on the host for it."""

    driver: Any  # `syevd`, `stevd` or `sygvd`
    inputs: list[Array]
    options: dict[str, Any]
    derived: bool  # whether to judge the stages that a dense solve does not run, too

    @property
    def name(self) -> str:
        return self.driver.__name__

    def solve(self, *inputs: Array, stages: Stages) -> Solution:
        return self.driver(*inputs, **self.options, stages=stages)

    def judge(self, stages: Stages, solution: Solution, truth: Truth) -> Iterator[Judged]:
        """Follows the solve through the stages, and ends with `solution`, the ordinary call's."""
        judges = {syevd: _judge_syevd, stevd: _judge_stevd, sygvd: _judge_sygvd}
        return judges[self.driver](self, stages, solution, truth)


def subject_of(
    a: Array, e: Array | None = None, b: Array | None = None, type: int = 1, derived: bool = True
) -> Subject:
    """From the arguments of `check_stages`."""
    if b is None and type != 1:
        raise ValueError(f"type goes with b, and must be 1, 2 or 3, got {type!r}")
    if e is not None and b is not None:
        raise ValueError("give e for a tridiagonal matrix or b for a pencil, not both")
    driver: Any = stevd if e is not None else syevd if b is None else sygvd
    named = {name: x for name, x in {"a": a, "e": e, "b": b}.items() if x is not None}
    options = {} if b is None else {"type": type}
    call, given, _ = driver.settle(*(move(x, "cpu") for x in named.values()), **options)
    layout, rank, inputs = layout_of(call, given), call.operation.operands[0].rank, []
    for name, x, (shape, dtype) in zip(named, given, layout.operands, strict=True):
        x = np.broadcast_to(x, (*layout.batch, *shape[-rank:])).astype(dtype, order="C")
        x = x.reshape(prod(layout.batch), *shape[-rank:])
        inputs.append(hermitian(x) if rank == 2 else x)
        if not np.isfinite(inputs[-1]).all():
            raise ValueError(f"{name} must not contain infs or NaNs")
    if b is not None and inputs[1].size:
        raise_failure(lapack_pencils.cholesky(inputs[1]).info.reshape(layout.batch))
    return Subject(driver, inputs, options, derived)


def _judge_syevd(
    subject: Subject, stages: Stages, solution: Solution, truth: Truth
) -> Iterator[Judged]:
    (a,) = subject.inputs
    kept = dense_intermediates(a, stages)
    yield from _judge_dense(a, kept, truth)
    if subject.derived:
        yield from judge_derived(kept, stages, truth)
    (w, v, converged), seconds = time_warm(lambda: lapack.solve_dense(a))
    ours, theirs = (dense.eigenpairs(a, *pairs, truth) for pairs in (solution[:2], (w, v)))
    failed = failure("syevd", converged, "matrices")
    yield Judged(subject.name, None, ours, theirs, failed, seconds)


def _judge_stevd(
    subject: Subject, stages: Stages, solution: Solution, truth: Truth
) -> Iterator[Judged]:
    d, e = subject.inputs
    seen = outputs_of(subject.solve, subject.inputs, stages)
    tree = tree_part(seen, d.shape[1])
    yield from judge_tree(d, e, tree, truth)
    yield Judged("finish", None, dense.finish(tree.solved, [tree.torn], seen["finish"][0]), {})
    (w, v, converged), seconds = time_warm(lambda: lapack.solve_tree(d, e))
    ours = dense.tridiagonal_eigenpairs(d, e, solution.w, solution.v, truth)
    theirs = dense.tridiagonal_eigenpairs(d, e, w, v, truth)
    failed = failure("stedc", converged, "matrices")
    yield Judged(subject.name, None, ours, theirs, failed, seconds)


def _judge_sygvd(
    subject: Subject, stages: Stages, solution: Solution, truth: Truth
) -> Iterator[Judged]:
    (a, b), type = subject.inputs, subject.options["type"]
    seen = outputs_of(subject.solve, subject.inputs, stages)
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
    yield Judged(subject.name, None, ours, theirs, failed, seconds)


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
