"""Run the pipeline a stage at a time, and keep every intermediate on the host."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from stedc.arrays import move
from stedc.pipeline import merge_level
from stedc.records import Array, Merge, Scaled, Solved, Spectrum, Torn, Unitary
from stedc.research.swapping import map_arrays
from stedc.stages import Stages
from stedc.status import Solution


class Level(NamedTuple):
    """One level of merges, from the halves' eigenpairs to the merged ones."""

    halves: Spectrum
    halves_v: Array
    merge: Merge
    spectrum: Spectrum
    v: Array


class Tree(NamedTuple):
    torn: Torn
    leaves: Spectrum
    leaves_v: Array
    levels: list[Level]
    solved: Solved  # of T / 2**torn.exponent


class Trace(NamedTuple):
    scaled: Scaled
    d: Array
    e: Array
    q: Array  # (batch, n, n): the reduction's Q, applied to the identity
    tree: Tree
    transformed: Solved  # after the back-transformation
    solution: Solution


def trace_dense(a: Array, stages: Stages) -> Trace:
    """The steps of `pipeline.solve_dense`, on the lower triangles of a (batch, n, n)."""
    device = stages.device
    scaled = run_stage(stages.scale, device, a, True, False)
    d, e, q = run_stage(stages.tridiagonalize, device, scaled.a, True)
    tree = trace_tree(d, e, stages)
    transformed = tree.solved._replace(v=run_stage(q.apply, device, tree.solved.v))
    solution = run_stage(stages.finish, device, transformed, (scaled, tree.torn))
    return Trace(scaled, d, e, explicit(q, device, d), tree, transformed, solution)


def trace_tree(d: Array, e: Array, stages: Stages) -> Tree:
    """The steps of `pipeline.climb_tree`, from d (batch, n) and e (batch, n - 1)."""
    device, (batch, n) = stages.device, d.shape
    torn = run_stage(stages.tear, device, d, e, stages.leaf_size)
    leaves, leaves_v = halves, halves_v = run_stage(stages.leaves, device, torn, True)
    levels = []
    while len(halves.w) > batch:
        spectrum, merge = run_stage(merge_level, device, halves, torn, stages)
        v = run_stage(stages.vectors, device, merge, halves_v)
        levels.append(Level(halves, halves_v, merge, spectrum, v))
        halves, halves_v = spectrum, v
    solved = Solved(halves.w[:, :n], halves_v[:, :n, :n], halves.converged)
    return Tree(torn, leaves, leaves_v, levels, solved)


def explicit(q: Unitary | None, device: str, like: Array) -> Array:
    """Q on the host: q applied to identities with the dtype of `like` (batch, n, …)."""
    assert q is not None, "a reduction that is asked for vectors must return its Q"
    batch, n = like.shape[:2]
    return run_stage(q.apply, device, np.tile(np.eye(n, dtype=like.dtype), (batch, 1, 1)))


def run_stage(stage: Callable[..., Any], device: str, *arguments: object) -> Any:
    """Call a stage on copies of its arguments on `device`, and bring its results to the host.

    A reduction's `q` stays where it is.
    """
    result = stage(*map_arrays(lambda x: move(x.copy(), device), arguments))
    return map_arrays(lambda x: move(x, "cpu"), result)
