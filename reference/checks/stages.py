"""Which stage lost the digits: every stage's error, beside LAPACK's on the same input."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from math import prod
from typing import NamedTuple

import numpy as np

from stedc.arrays import as_floating, move
from stedc.backends import choose_stages
from stedc.records import Array, Banded, Scaled, Torn
from stedc.reference.checks.intermediates import (
    Intermediates,
    Level,
    Tree,
    dense_intermediates,
    explicit,
    run_stage,
)
from stedc.reference.checks.judges import bands, blocks, dense, merges, pencils
from stedc.reference.checks.judges.errors import Errors, dense_tridiagonal, hermitian
from stedc.reference.checks.judges.truth import Truth, choose_truth
from stedc.reference.checks.timing import Seconds, time_call, time_stages
from stedc.reference.lapack import bands as lapack_bands
from stedc.reference.lapack import dense as lapack
from stedc.reference.lapack import pencils as lapack_pencils
from stedc.reference.ratios import norm
from stedc.scaling.powers import times_power_of_two
from stedc.scaling.scale import scale
from stedc.stages import Stages
from stedc.status import Solution
from stedc.tridiag.two_stage.band import reduce_to_band

BANDWIDTH = 32


class StageCheck(NamedTuple):
    """One measure of one stage: an error, or a share of deflated eigenvalues.

    An error is the worst of the batch, and at most 10 if sound. The fields from `seconds` on
    describe the stage at that level, and are the same in all its rows.
    """

    stage: str
    level: int | None  # 0 at the leaves, k at the k-th level of merges, None elsewhere
    measure: str
    ours: float
    lapack: float | None  # None where LAPACK has no such stage
    seconds: float | None = None  # None for the stages that get derived problems
    mean_iterations: float | None = None  # of the secular roots that converged
    most_iterations: int | None = None
    lapack_failure: str | None = None  # what LAPACK reported, if it failed on this input


class _Judged(NamedTuple):
    stage: str
    level: int | None
    ours: Errors
    theirs: Errors
    lapack_failure: str | None = None
    iterations: tuple[float, int] | tuple[None, None] = None, None


def check_stages(
    a: Array, stages: Stages | None = None, *, judge: str = "lapack"
) -> list[StageCheck]:
    """Solve a (..., n, n) from its lower triangle, and judge and time each stage on its own input.

    `stages` are by default the stock ones of the device where `a` lives. `judge` supplies the true
    eigenvalues and roots: "lapack" in double precision or, up to n = 64, "mpmath".

    The records come in the order in which the stages run; "merge" and "tree" sum up those before.
    Then come those of subsets, bands, pencils and linear systems, on problems derived from `a`.
    The last, "syevd", are of a whole solve by the route that an ordinary call takes.
    """
    stages, a = choose_stages(a, stages, None), _checked(a)
    truth = choose_truth(judge, a.shape[1])
    if a.size == 0:
        return []
    with np.errstate(all="ignore"):  # a faulty stage may hand the next one anything
        # Timing comes first: BLAS threads keep spinning for a while after the judges' products.
        solution, whole = time_call(a, stages)
        seconds = time_stages(a, stages) | {("syevd", None): whole}
        kept = dense_intermediates(a, stages)
    judged = chain(
        _judge(a, kept, truth),
        _judge_select(kept.tree, stages),
        _judge_band(kept, stages, truth),
        _judge_definite(kept, stages),
        _judge_symmetry(kept, stages),
        _judge_call(a, solution, truth),
    )
    return _rows(judged, seconds)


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
    return _rows([_Judged("to_band", None, errors[0], errors[1])], {})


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
def _rows(judged: Iterable[_Judged], seconds: Seconds) -> list[StageCheck]:
    rows = []
    for stage, level, ours, theirs, failure, (mean, most) in judged:
        shared = seconds.get((stage, level)), mean, most, failure
        rows += [StageCheck(stage, level, x, ours[x], theirs.get(x), *shared) for x in ours]
    return rows


def _failure(routine: str, converged: Array, things: str) -> str | None:
    failed = converged.size - np.count_nonzero(converged)
    return (
        f"{routine} did not converge for {failed} of {converged.size} {things}" if failed else None
    )


def _judge(a: Array, kept: Intermediates, truth: Truth) -> Iterator[_Judged]:
    scaled, d, e, q, tree, transformed, solution = kept
    torn, z = tree.torn, tree.solved.v
    yield _Judged("scale", None, dense.scale(a, scaled), {})

    reduction = lapack.tridiagonalize(scaled.a)
    assert reduction.q is not None
    their_q = explicit(reduction.q, "cpu", reduction.d)
    theirs = dense.tridiagonalize(scaled.a, reduction.d, reduction.e, their_q, truth)
    yield _Judged("tridiagonalize", None, dense.tridiagonalize(scaled.a, d, e, q, truth), theirs)
    yield _Judged("tear", None, blocks.tear(d, e, torn), {})

    spectrum, v = lapack.solve_leaves(torn, True)
    ours, theirs = blocks.leaves(torn, tree.leaves, tree.leaves_v), blocks.leaves(torn, spectrum, v)
    yield _Judged("leaves", 0, ours, theirs, _failure("steqr", spectrum.converged, "leaves"))
    for number, level in enumerate(tree.levels, start=1):
        yield from _judge_level(number, level, torn, d.size, truth)

    d, e = (np.ldexp(x, -torn.exponent[:, None]) for x in (d, e))
    t, (w, v, converged) = dense_tridiagonal(d, e), lapack.solve_tree(d, e)
    ours, theirs = dense.eigenpairs(t, tree.solved.w, z, truth), dense.eigenpairs(t, w, v, truth)
    yield _Judged("tree", None, ours, theirs, _failure("stedc", converged, "matrices"))

    theirs = dense.back_transform(their_q, z, reduction.q.apply(z))
    yield _Judged("back_transform", None, dense.back_transform(q, z, transformed.v), theirs)
    yield _Judged("finish", None, dense.finish(transformed, (scaled, torn), solution), {})


def _judge_call(a: Array, solution: Solution, truth: Truth) -> Iterator[_Judged]:
    w, v, converged = lapack.solve_dense(a)
    ours, theirs = (
        dense.eigenpairs(a, solution.w, solution.v, truth),
        dense.eigenpairs(a, w, v, truth),
    )
    yield _Judged("syevd", None, ours, theirs, _failure("syevd", converged, "matrices"))


def _judge_level(
    number: int, level: Level, torn: Torn, eigenvalues: int, truth: Truth
) -> Iterator[_Judged]:
    """`eigenvalues` counts those of the whole batch, without the padding."""
    halves, halves_v, merge, spectrum, v = level
    update, deflation, roots, weights, columns = merge
    equation = deflation.equation
    yield _Judged("order", number, merges.order(halves, torn, update), {})

    # The padding has no z, so it is among neither of these.
    coupled, survivors = int((deflation.survivor >= 0).sum()), int(equation.count.sum())
    ours = merges.deflate(update, deflation) | {
        "share deflated": 1 - survivors / eigenvalues,
        "share small z": 1 - coupled / eigenvalues,
        "share rotated": (coupled - survivors) / eigenvalues,
    }
    theirs = {"share deflated": 1 - int(lapack.count_survivors(update).sum()) / eigenvalues}
    yield _Judged("deflate", number, ours, theirs)

    their_roots, steps = lapack.solve_secular(equation), roots.iterations[roots.iterations > 0]
    ours, theirs = (merges.secular(equation, x, truth) for x in (roots, their_roots))
    failure = _failure("laed4", their_roots.iterations[their_roots.iterations != 0] > 0, "roots")
    iterations = float(steps.sum() / max(steps.size, 1)), int(steps.max(initial=0))
    yield _Judged("secular", number, ours, theirs, failure, iterations)
    yield _Judged("weights", number, merges.weights(equation, roots, weights), {})
    ours = merges.combine(deflation, roots, weights, spectrum, columns)
    yield _Judged("combine", number, ours, {})
    yield _Judged("vectors", number, merges.vectors(merge, halves_v, v), {})

    problem = halves.w, halves_v, blocks.couplings(torn, halves.w.shape[1])
    their_w, their_v, converged = lapack.merge(*problem)
    ours, theirs = blocks.merge(*problem, spectrum.w, v), blocks.merge(*problem, their_w, their_v)
    yield _Judged("merge", number, ours, theirs, _failure("laed1", converged, "merges"))


def _judge_select(tree: Tree, stages: Stages) -> Iterator[_Judged]:
    """On the middle third of the eigenvectors."""
    n = tree.solved.w.shape[1]
    problem = tuple(level.merge for level in tree.levels), tree.leaves_v, slice(n // 3, n - n // 3)
    v = run_stage(stages.select, stages.device, *problem)
    yield _Judged("select", None, merges.select(*problem, v), {})


def _judge_band(kept: Intermediates, stages: Stages, truth: Truth) -> Iterator[_Judged]:
    """On the band to which LAPACK reduces the scaled input."""
    band = lapack_bands.reduce_to_band(kept.scaled.a, BANDWIDTH, vectors=False).band
    scaled = run_stage(stages.scale_band, stages.device, band)
    yield _Judged("scale_band", None, bands.scale_band(band, scaled), {})

    errors = []
    for chase, device in (stages.chase, stages.device), (lapack_bands.chase, "cpu"):
        d, e, q = run_stage(chase, device, scaled.a, True)
        errors.append(bands.chase(scaled.a, d, e, explicit(q, device, d), truth))
    yield _Judged("chase", None, errors[0], errors[1])


def _judge_definite(kept: Intermediates, stages: Stages) -> Iterator[_Judged]:
    """On the scaled input A, and a B = (I + 63 A² / ‖A²‖) / 256, of condition at most 64."""
    a, device, identity = kept.scaled.a, stages.device, np.eye(kept.d.shape[1])
    square = a @ a
    b = hermitian(identity + 63 * (square / np.maximum(norm(square), 0.25)[:, None, None]))
    b = (b / 256).astype(a.dtype)
    yield from _judge_equilibration(a, b, np.ascontiguousarray(kept.q), stages)
    factor = run_stage(stages.cholesky, device, b)
    theirs = pencils.cholesky(b, lapack_pencils.cholesky(b))
    yield _Judged("cholesky", None, pencils.cholesky(b, factor), theirs)

    u, y = factor.u, np.ascontiguousarray(kept.q)
    ours: Errors = {}
    recovered: Errors = {}
    theirs = {}
    for type in 1, 2, 3:
        ours |= pencils.standardize(a, u, type, run_stage(stages.standardize, device, a, u, type))
        theirs |= pencils.standardize(a, u, type, lapack_pencils.standardize(a, u, type))
        recovered |= pencils.recover(y, u, type, run_stage(stages.recover, device, y, u, type))
    yield _Judged("standardize", None, ours, theirs)
    yield _Judged("recover", None, recovered, {})

    solved = np.zeros(len(a), np.int32)
    finished: Errors = {}
    inner = (
        Solution(kept.d, y, solved),
        Scaled(a, solved + 2, solved),
        Scaled(b, solved + 5, solved),
    )
    for type in 1, 2, 3:
        solution = run_stage(stages.finish_pencil, device, *inner, factor, type)
        finished |= pencils.finish_pencil(*inner, type, solution)
    yield _Judged("finish_pencil", None, finished, {})

    right = y[:, :, :3]
    x = run_stage(stages.solve_definite, device, b, right, True, 0.0)
    theirs = pencils.solve_definite(b, right, lapack_pencils.solve_definite(b, right))
    yield _Judged("solve_definite", None, pencils.solve_definite(b, right, x), theirs)


def _judge_equilibration(a: Array, b: Array, y: Array, stages: Stages) -> Iterator[_Judged]:
    """With B's rows and columns in units that differ by up to 2⁸."""
    rows = np.tile(np.arange(a.shape[1], dtype=np.int32) % 9, (len(a), 1))
    b = times_power_of_two(b, rows[:, :, None] + rows[:, None])
    ours: Errors = {}
    undone: Errors = {}
    for type in 1, 2, 3:
        found = run_stage(stages.equilibrate, stages.device, a, b, True, type, False, False)
        ours |= pencils.equilibrate(a, b, type, found)
        v = run_stage(stages.scale_rows, stages.device, y, rows, type)
        undone |= pencils.scale_rows(y, rows, type, v)
    yield _Judged("equilibrate", None, ours, {})
    yield _Judged("scale_rows", None, undone, {})


def _judge_symmetry(kept: Intermediates, stages: Stages) -> Iterator[_Judged]:
    """On the scaled input, with the corner of every other matrix moved by 1."""
    a = kept.scaled.a.copy()
    a[::2, 0, -1] += 1
    info = run_stage(stages.check_symmetry, stages.device, a, 0.25, 0.125)
    yield _Judged("check_symmetry", None, pencils.check_symmetry(a, 0.25, 0.125, info), {})

    after = run_stage(stages.reject, stages.device, kept.solution, info)
    yield _Judged("reject", None, pencils.reject(kept.solution, info, after), {})
