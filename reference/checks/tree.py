"""The stages from `tear` to the root of the tree, judged beside LAPACK's."""

from collections.abc import Iterator

import numpy as np

from stedc.constants import PADDING
from stedc.records import Array, RankOne, Spectrum, Torn
from stedc.reference.checks.intermediates import Level, Tree
from stedc.reference.checks.judged import Blocks, Judged, failure
from stedc.reference.checks.judges import blocks, dense, merges
from stedc.reference.checks.judges.errors import Errors, Ratio
from stedc.reference.checks.judges.truth import Truth
from stedc.reference.checks.timing import time_warm
from stedc.reference.lapack import dense as lapack
from stedc.reference.ratios import LIMIT


def judge_tree(d: Array, e: Array, tree: Tree, truth: Truth) -> Iterator[Judged]:
    torn = tree.torn
    yield Judged("tear", None, blocks.tear(d, e, torn), {})

    if tree.leaves is not None:
        yield _judge_leaves(torn, tree.leaves, tree.leaves_v, d.shape)
    for number, level in enumerate(tree.levels, start=1):
        yield from _judge_level(number, level, torn, d.shape, truth)

    d, e = (np.ldexp(x, -torn.exponent[:, None]) for x in (d, e))
    (w, v, converged), seconds = time_warm(lambda: lapack.solve_tree(d, e))
    ours = dense.tridiagonal_eigenpairs(d, e, tree.solved.w, tree.solved.v, truth)
    theirs = dense.tridiagonal_eigenpairs(d, e, w, v, truth)
    yield Judged("tree", None, ours, theirs, failure("stedc", converged, "matrices"), seconds)


def _judge_leaves(torn: Torn, spectrum: Spectrum, v: Array, shape: tuple[int, int]) -> Judged:
    their_spectrum, their_v = lapack.solve_leaves(torn, True)
    ours, theirs = blocks.leaves(torn, spectrum, v), blocks.leaves(torn, their_spectrum, their_v)
    rows = _rows(shape, spectrum.w.shape)
    each = Blocks(rows, 0 * rows, 0 * rows, 0 * rows, *_block_errors(ours, v, rows))
    failed = failure("steqr", their_spectrum.converged, "leaves")
    return Judged("leaves", 0, ours, theirs, failed, blocks=each)


def _judge_level(
    number: int, level: Level, torn: Torn, shape: tuple[int, int], truth: Truth
) -> Iterator[Judged]:
    """`shape` is (batch, n)."""
    halves, halves_v, merge, spectrum, v = level
    update, deflation, roots, weights, columns = merge
    equation = deflation.equation
    yield Judged("order", number, merges.order(halves, torn, update), {})

    rows = _rows(shape, spectrum.w.shape)
    merged = np.where(rows > halves.w.shape[1], rows, 0)
    # The padding has no z, so it is among neither of these.
    coupled = (deflation.survivor >= 0).sum(axis=1).reshape(rows.shape)
    small_z, rotated = merged - coupled, coupled - equation.count.reshape(rows.shape)
    total = int(merged.sum())
    ours = merges.deflate(update, deflation) | {
        "share deflated": int((small_z + rotated).sum()) / total,
        "share small z": int(small_z.sum()) / total,
        "share rotated": int(rotated.sum()) / total,
    }
    theirs = {"share deflated": 1 - int(lapack.count_survivors(_unpadded(update)).sum()) / total}
    yield Judged("deflate", number, ours, theirs)

    their_roots, steps = lapack.solve_secular(equation), roots.iterations[roots.iterations > 0]
    ours, theirs = (merges.secular(equation, x, truth) for x in (roots, their_roots))
    failed = failure("laed4", their_roots.iterations[their_roots.iterations != 0] > 0, "roots")
    iterations = float(steps.sum() / max(steps.size, 1)), int(steps.max(initial=0))
    yield Judged("secular", number, ours, theirs, failed, iterations=iterations)
    yield Judged("weights", number, merges.weights(equation, roots, weights), {})
    ours = merges.combine(deflation, roots, weights, spectrum, columns)
    yield Judged("combine", number, ours, {})
    yield Judged("vectors", number, merges.vectors(merge, halves_v, v), {})

    # laed1 knows only even tears, so after a tilted one it solves a slightly different matrix.
    coupling, tilt = blocks.tears(torn, halves.w.shape[1])
    their_w, their_v, converged = lapack.merge(halves.w, halves_v, coupling)
    ours = blocks.merge(halves.w, halves_v, coupling, tilt, spectrum.w, v)
    theirs = blocks.merge(halves.w, halves_v, coupling, np.ones_like(tilt), their_w, their_v)
    each = Blocks(rows, merged, small_z, rotated, *_block_errors(ours, v, rows))
    yield Judged("merge", number, ours, theirs, failure("laed1", converged, "merges"), blocks=each)


def _unpadded(update: RankOne) -> RankOne:
    """With the padding's poles at the largest other one, or they would raise laed2's threshold."""
    poles, padding = update.poles, update.poles > PADDING - 0.5
    largest = np.where(padding, -PADDING, poles).max(axis=1, keepdims=True)
    return update._replace(poles=np.where(padding, largest, poles))


def _rows(shape: tuple[int, int], padded: tuple[int, int]) -> Array:
    """The rows of the matrices (batch, n) that lie in each of the (blocks, size)."""
    (batch, n), (count, size) = shape, padded
    return np.tile(np.clip(n - size * np.arange(count // batch), 0, size), (batch, 1))


def _block_errors(errors: Errors, v: Array, rows: Array) -> tuple[Array, Array]:
    residual, orthogonality = errors["residual"], errors["orthogonality"]
    assert isinstance(residual, Ratio) and isinstance(orthogonality, Ratio)
    error = np.maximum(residual.each, orthogonality.each).reshape(rows.shape)
    return error, error <= LIMIT * v.shape[1]
