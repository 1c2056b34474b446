"""Which stage lost the digits: every stage's error, beside LAPACK's on the same input."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from math import prod
from typing import NamedTuple, TypeAlias

import numpy as np

from stedc.arrays import as_floating, device_of, move
from stedc.records import Array, Banded, Scaled, Torn
from stedc.reference import lapack, lapack_bands, lapack_pencils
from stedc.reference.judges import bands, blocks, dense, merges, pencils
from stedc.reference.judges.errors import Errors, dense_tridiagonal, hermitian
from stedc.reference.ratios import norm
from stedc.reference.trace import Level, Trace, Tree, explicit, run_stage, trace_dense
from stedc.scaling import scale
from stedc.stages import Stages
from stedc.status import Solution
from stedc.stock import stock_stages
from stedc.tridiag.band import reduce_to_band

BANDWIDTH = 32

# (stage, level, our errors, LAPACK's)
_Verdict: TypeAlias = tuple[str, int | None, Errors, Errors]


class StageCheck(NamedTuple):
    """One measure of one stage. An error is the worst of the batch, and at most 10 if sound."""

    stage: str
    level: int | None  # 0 at the leaves, k at the k-th level of merges, None elsewhere
    measure: str
    ours: float
    lapack: float | None  # None where LAPACK has no such stage


def check_stages(a: Array, stages: Stages | None = None) -> list[StageCheck]:
    """Solve a (..., n, n) from its lower triangle, and judge each stage on its own input.

    `stages` are by default the stock ones of the device where `a` lives. The records come in the
    order in which the stages run. Those of "merge", "tree" and "syevd" sum up the stages before.
    Last come those of subsets, bands, pencils and linear systems, on problems derived from `a`.
    """
    stages, a = stages or stock_stages(device_of(a)), _checked(a)
    if a.size == 0:
        return []
    trace = trace_dense(a, stages)
    derived = (judge(trace, stages) for judge in (_judge_band, _judge_definite, _judge_symmetry))
    return _rows(chain(_judge(a, trace), _judge_select(trace.tree, stages), *derived))


def check_to_band(
    a: Array,
    bandwidth: int = BANDWIDTH,
    reduce: Callable[[Array, int, bool], Banded] = reduce_to_band,
    device: str = "cpu",
) -> list[StageCheck]:
    """Judge the first half of a two-stage reduction, which `Stages` hides in `tridiagonalize`.

    `reduce(scaled a, bandwidth, vectors)` runs on `device`.
    """
    a = _checked(a)
    if a.size == 0:
        return []
    a, errors = scale(a, True).a, []
    for function, place in (reduce, device), (lapack_bands.reduce_to_band, "cpu"):
        band, q = run_stage(function, place, a, bandwidth, True)
        errors.append(bands.to_band(a, band, explicit(q, place, band)))
    return _rows([("to_band", None, errors[0], errors[1])])


def _checked(a: Array) -> Array:
    """The matrices of a's lower triangles, as a flat batch on the host."""
    a = as_floating(a)
    if a.ndim < 2 or a.shape[-1] != a.shape[-2]:
        raise np.linalg.LinAlgError(f"expected square matrices (..., n, n), got shape {a.shape}")
    a = hermitian(move(a, "cpu").reshape(prod(a.shape[:-2]), *a.shape[-2:]))
    if not np.isfinite(a).all():
        raise ValueError("a must not contain infs or NaNs")
    return a


@np.errstate(all="ignore")  # a faulty stage may hand its judge anything
def _rows(verdicts: Iterable[_Verdict]) -> list[StageCheck]:
    return [
        StageCheck(stage, level, measure, error, theirs.get(measure))
        for stage, level, ours, theirs in verdicts
        for measure, error in ours.items()
    ]


def _judge(a: Array, trace: Trace) -> Iterator[_Verdict]:
    scaled, d, e, q, tree, transformed, solution = trace
    torn, z = tree.torn, tree.solved.v
    yield "scale", None, dense.scale(a, scaled), {}

    reduction = lapack.tridiagonalize(scaled.a)
    assert reduction.q is not None
    their_q = explicit(reduction.q, "cpu", reduction.d)
    theirs = dense.tridiagonalize(scaled.a, reduction.d, reduction.e, their_q)
    yield "tridiagonalize", None, dense.tridiagonalize(scaled.a, d, e, q), theirs
    yield "tear", None, blocks.tear(d, e, torn), {}

    theirs = blocks.leaves(torn, *lapack.solve_leaves(torn, True))
    yield "leaves", 0, blocks.leaves(torn, tree.leaves, tree.leaves_v), theirs
    for number, level in enumerate(tree.levels, start=1):
        for stage, ours, theirs in _judge_level(level, torn):
            yield stage, number, ours, theirs

    d, e = (np.ldexp(x, -torn.exponent[:, None]) for x in (d, e))
    t, (w, v, _) = dense_tridiagonal(d, e), lapack.solve_tree(d, e)
    yield "tree", None, dense.eigenpairs(t, tree.solved.w, z), dense.eigenpairs(t, w, v)

    theirs = dense.back_transform(their_q, z, reduction.q.apply(z))
    yield "back_transform", None, dense.back_transform(q, z, transformed.v), theirs
    yield "finish", None, dense.finish(transformed, (scaled, torn), solution), {}

    w, v, _ = lapack.solve_dense(a)
    yield "syevd", None, dense.eigenpairs(a, solution.w, solution.v), dense.eigenpairs(a, w, v)


def _judge_level(level: Level, torn: Torn) -> Iterator[tuple[str, Errors, Errors]]:
    halves, halves_v, merge, spectrum, v = level
    update, deflation, roots, weights, columns = merge
    equation = deflation.equation
    yield "order", merges.order(halves, torn, update), {}

    ours, theirs = (
        {"share deflated": 1 - float(count.sum()) / update.z.size}
        for count in (equation.count, lapack.count_survivors(update))
    )
    yield "deflate", merges.deflate(update, deflation) | ours, theirs

    theirs = merges.secular(equation, lapack.solve_secular(equation))
    yield "secular", merges.secular(equation, roots), theirs
    yield "weights", merges.weights(equation, roots, weights), {}
    yield "combine", merges.combine(deflation, roots, weights, spectrum, columns), {}
    yield "vectors", merges.vectors(merge, halves_v, v), {}

    problem = halves.w, halves_v, blocks.couplings(torn, halves.w.shape[1])
    theirs = blocks.merge(*problem, *lapack.merge(*problem)[:2])
    yield "merge", blocks.merge(*problem, spectrum.w, v), theirs


def _judge_select(tree: Tree, stages: Stages) -> Iterator[_Verdict]:
    """On the middle third of the eigenvectors."""
    n = tree.solved.w.shape[1]
    problem = tuple(level.merge for level in tree.levels), tree.leaves_v, slice(n // 3, n - n // 3)
    v = run_stage(stages.select, stages.device, *problem)
    yield "select", None, merges.select(*problem, v), {}


def _judge_band(trace: Trace, stages: Stages) -> Iterator[_Verdict]:
    """On the band to which LAPACK reduces the scaled input."""
    band = lapack_bands.reduce_to_band(trace.scaled.a, BANDWIDTH, vectors=False).band
    scaled = run_stage(stages.scale_band, stages.device, band)
    yield "scale_band", None, bands.scale_band(band, scaled), {}

    errors = []
    for chase, device in (stages.chase, stages.device), (lapack_bands.chase, "cpu"):
        d, e, q = run_stage(chase, device, scaled.a, True)
        errors.append(bands.chase(scaled.a, d, e, explicit(q, device, d)))
    yield "chase", None, errors[0], errors[1]


def _judge_definite(trace: Trace, stages: Stages) -> Iterator[_Verdict]:
    """On the scaled input A, and a B = (I + 63 A² / ‖A²‖) / 256, of condition at most 64."""
    a, device, identity = trace.scaled.a, stages.device, np.eye(trace.d.shape[1])
    square = a @ a
    b = hermitian(identity + 63 * (square / np.maximum(norm(square), 0.25)[:, None, None]))
    b = (b / 256).astype(a.dtype)
    factor = run_stage(stages.cholesky, device, b)
    theirs = pencils.cholesky(b, lapack_pencils.cholesky(b))
    yield "cholesky", None, pencils.cholesky(b, factor), theirs

    u, y = factor.u, np.ascontiguousarray(trace.q)
    ours: Errors = {}
    recovered: Errors = {}
    theirs = {}
    for type in 1, 2, 3:
        ours |= pencils.standardize(a, u, type, run_stage(stages.standardize, device, a, u, type))
        theirs |= pencils.standardize(a, u, type, lapack_pencils.standardize(a, u, type))
        recovered |= pencils.recover(y, u, type, run_stage(stages.recover, device, y, u, type))
    yield "standardize", None, ours, theirs
    yield "recover", None, recovered, {}

    solved = np.zeros(len(a), np.int32)
    finished: Errors = {}
    inner = (
        Solution(trace.d, y, solved),
        Scaled(a, solved + 2, solved),
        Scaled(b, solved + 5, solved),
    )
    for type in 1, 2, 3:
        solution = run_stage(stages.finish_pencil, device, *inner, factor, type)
        finished |= pencils.finish_pencil(*inner, type, solution)
    yield "finish_pencil", None, finished, {}

    right = y[:, :, :3]
    x = run_stage(stages.solve_definite, device, b, right, True, 0.0)
    theirs = pencils.solve_definite(b, right, lapack_pencils.solve_definite(b, right))
    yield "solve_definite", None, pencils.solve_definite(b, right, x), theirs


def _judge_symmetry(trace: Trace, stages: Stages) -> Iterator[_Verdict]:
    """On the scaled input, with the corner of every other matrix moved by 1."""
    a = trace.scaled.a.copy()
    a[::2, 0, -1] += 1
    info = run_stage(stages.check_symmetry, stages.device, a, 0.25, 0.125)
    yield "check_symmetry", None, pencils.check_symmetry(a, 0.25, 0.125, info), {}

    after = run_stage(stages.reject, stages.device, trace.solution, info)
    yield "reject", None, pencils.reject(trace.solution, info, after), {}
