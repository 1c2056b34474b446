"""The stages from `tear` to the root of the tree, judged beside LAPACK's."""

from collections.abc import Iterator

import numpy as np

from stedc.arrays import move, widen
from stedc.records import Array, Merge, Roots, Secular, Solved, Spectrum, Torn
from stedc.reference.checks.bench import Bench, failure, moved
from stedc.reference.checks.intermediates import Level, Tree
from stedc.reference.checks.judged import Blocks, Judged
from stedc.reference.checks.judges import blocks, dense, merges
from stedc.reference.checks.judges.errors import Errors, Ratio
from stedc.reference.lapack import deflation as lapack_deflation
from stedc.reference.lapack import dense as lapack
from stedc.reference.lapack.deflation import OwnMerge


def judge_tree(d: Array, e: Array, tree: Tree, bench: Bench) -> Iterator[Judged]:
    torn = tree.torn
    yield Judged("tear", None, blocks.tear(d, e, torn), {})
    d, e = (np.ldexp(widen(x), -torn.exponent[:, None]).astype(x.dtype) for x in (d, e))

    own: list[OwnMerge] = []
    if bench.with_lapack and np.isfinite(d).all() and np.isfinite(e).all():
        for one in zip(*moved((d, e), "cpu"), strict=True):
            own += lapack_deflation.own_merges(*one)
    if tree.leaves is not None:
        yield from _judge_levels(tree, tree.leaves, d.shape, own, bench)

    def judge(solved: Solved) -> Errors:
        return dense.tridiagonal_eigenpairs(d, e, solved.w, solved.v, bench.truth)

    whole = bench.compared("tree", judge, tree.solved, lapack.solve_tree, d, e, named="stedc")
    yield whole._replace(theirs=whole.theirs | _share_of(own))


def _judge_levels(
    tree: Tree, leaves: Spectrum, shape: tuple[int, int], own: list[OwnMerge], bench: Bench
) -> Iterator[Judged]:
    """`shape` is (batch, n), and `own` are the merges of LAPACK's own tree."""
    torn, theirs, failed, climbed = tree.torn, {}, None, None
    ours = blocks.leaves(torn, leaves, tree.leaves_v)
    if bench.with_lapack:
        spectrum, v = bench.lapack(lapack.solve_leaves, torn, True)
        theirs, climbed = (
            blocks.leaves(torn, spectrum, v),
            Solved(spectrum.w, v, spectrum.converged),
        )
        failed = failure("steqr", spectrum.converged, "leaves")
    rows = _rows(shape, leaves.w.shape)
    error = _block_errors(ours, "", rows)
    each = Blocks(rows, 0 * rows, 0 * rows, 0 * rows, error, error, leaves.w.shape[1])
    yield Judged("leaves", 0, ours, theirs, failed, blocks=each)

    for number, level in enumerate(tree.levels, start=1):
        size = level.spectrum.w.shape[1]
        if climbed:
            climbed = bench.lapack(lapack.merge, *climbed[:2], blocks.tears(torn, size // 2)[0])
        alike = [x for x in own if size // 2 < x.rows <= size]
        for judged in _judge_level(level, torn, _rows(shape, level.v.shape[:2]), climbed, bench):
            shares = _share_of(alike) if judged.stage == "deflate" else {}
            yield judged._replace(level=number, theirs=judged.theirs | shares)


def _judge_level(
    level: Level, torn: Torn, rows: Array, climbed: Solved | None, bench: Bench
) -> Iterator[Judged]:
    """`climbed` is this level as steqr and laed1 reach it from our leaves' matrices."""
    halves, halves_v, merge, spectrum, v = level
    update, deflation, roots, weights, columns = merge
    yield Judged("order", None, merges.order(halves, torn, update), {})

    merged = np.where(rows > halves.w.shape[1], rows, 0)
    small_z, rotated = _deflated(merge, merged)
    total, theirs = int(merged.sum()), {}
    ours = merges.deflate(update, deflation) | {
        "share deflated": int((small_z + rotated).sum()) / total,
        "share small z": int(small_z.sum()) / total,
        "share rotated": int(rotated.sum()) / total,
    }
    if bench.with_lapack and all(np.isfinite(x).all() for x in update[:3]):
        theirs = merges.deflate(update, bench.lapack(lapack_deflation.deflate, update))
    yield Judged("deflate", None, ours, theirs)

    yield _judge_secular(deflation.equation, roots, bench)
    yield Judged("weights", None, merges.weights(deflation.equation, roots, weights), {})
    yield Judged("combine", None, merges.combine(deflation, roots, weights, spectrum, columns), {})
    yield Judged("vectors", None, merges.vectors(merge, halves_v, v), {})

    ours = blocks.local(halves, halves_v, torn, spectrum.w, v)
    ours |= blocks.cumulative(torn, spectrum.w, v)
    errors = (_block_errors(ours, kind, rows) for kind in ("local ", "cumulative "))
    each = Blocks(rows, merged, small_z, rotated, next(errors), next(errors), v.shape[1])
    theirs, failed = _judge_laed1(level, torn, climbed, bench) if climbed else ({}, None)
    yield Judged("merge", None, ours, theirs, failed, blocks=each)


def _judge_secular(equation: Secular, roots: Roots, bench: Bench) -> Judged:
    judged = Judged("secular", None, merges.secular(equation, roots, bench.truth), {})
    iterations = move(roots.iterations, "cpu")
    if (steps := iterations[iterations > 0]).size:  # a solver that does not count leaves zeros
        judged = judged._replace(iterations=(float(steps.mean()), int(steps.max())))
    if not bench.with_lapack:
        return judged
    theirs, count = bench.lapack(lapack.solve_secular, equation), move(equation.count, "cpu")
    found = move(theirs.iterations, "cpu")[np.arange(iterations.shape[1]) < count[:, None]] >= 0
    errors = merges.secular(equation, theirs, bench.truth)
    return judged._replace(theirs=errors, lapack_failure=failure("laed4", found, "roots"))


def _judge_laed1(
    level: Level, torn: Torn, climbed: Solved, bench: Bench
) -> tuple[Errors, str | None]:
    """Its local errors are on our halves, and its cumulative ones on its own."""
    # laed1 knows only even tears, so after a tilted one it solves a slightly different matrix.
    even, v = torn._replace(tilt=np.ones_like(torn.tilt)), level.halves_v
    halves = level.halves._replace(ends=np.stack([v[:, 0], v[:, -1]], axis=1))
    merged = bench.lapack(lapack.merge, halves.w, v, blocks.tears(torn, v.shape[1])[0])
    errors = blocks.local(halves, v, even, *merged[:2]) | blocks.cumulative(even, *climbed[:2])
    return errors, failure("laed1", merged.converged, "merges")


def _deflated(merge: Merge, merged: Array) -> tuple[Array, Array]:
    """How many of `merged` by a small z and by rotation. The padding is in neither count."""
    counts = (merge.deflation.survivor >= 0).sum(axis=1), merge.deflation.equation.count
    coupled, survivors = (move(x, "cpu").reshape(merged.shape) for x in counts)
    return merged - coupled, coupled - survivors


def _share_of(own: list[OwnMerge]) -> Errors:
    return {"share deflated": lapack_deflation.share_deflated(own)} if own else {}


def _rows(shape: tuple[int, int], padded: tuple[int, int]) -> Array:
    """The rows of the matrices (batch, n) that lie in each of the (blocks, size)."""
    (batch, n), (count, size) = shape, padded
    return np.tile(np.clip(n - size * np.arange(count // batch), 0, size), (batch, 1))


def _block_errors(errors: Errors, kind: str, rows: Array) -> Array:
    residual, orthogonality = errors[f"{kind}residual"], errors[f"{kind}orthogonality"]
    assert isinstance(residual, Ratio) and isinstance(orthogonality, Ratio)
    return np.maximum(residual.each, orthogonality.each).reshape(rows.shape)
