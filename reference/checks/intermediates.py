"""Watch the pipeline, and keep every intermediate."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

from stedc.arrays import device_of, map_arrays, move, namespace
from stedc.drivers import stevd, syevd
from stedc.records import Array, Merge, Scaled, Solved, Sorted, Spectrum, Torn, Unitary
from stedc.stages import Stages
from stedc.stages.swapping import watch
from stedc.status import Solution

Outputs: TypeAlias = dict[str, list]  # of each stage, in the order of its calls


class Level(NamedTuple):
    """One level of merges, from the halves' eigenpairs to the merged ones."""

    halves: Spectrum
    halves_v: Array
    merge: Merge
    spectrum: Spectrum
    v: Array


class Tree(NamedTuple):
    torn: Torn
    leaves: Spectrum | None  # None in a swapped tree, which has no levels either
    leaves_v: Array
    levels: list[Level]
    solved: Solved  # of T / 2**torn.exponent


class Intermediates(NamedTuple):
    scaled: Scaled
    ordered: Sorted | None  # None for a pencil
    d: Array
    e: Array
    q: Array  # (batch, n, n): the reduction's Q, applied to the identity
    tree: Tree
    transformed: Solved  # after the back-transformation
    restored: Solved  # with the rows in the order of the input
    solution: Solution


def dense_intermediates(a: Array, stages: Stages) -> Intermediates:
    """Of a solve of the lower triangles of a (batch, n, n), on the stages' device."""
    return dense_part(outputs_of(syevd, [a], stages), stages.device)


def dense_part(seen: Outputs, device: str) -> Intermediates:
    """From `scale` to `finish`, of a dense matrix or of a pencil's standard form."""
    (scaled,), ((d, e, q),), (z,) = (seen[x] for x in ("scale", "tridiagonalize", "back_transform"))
    tree, explicit_q = tree_part(seen, d.shape[1]), explicit(q, device, d)
    (ordered,), (v,) = seen.get("sort_rows", [None]), seen.get("restore_rows", [z])
    (solution,) = seen["finish"]
    transformed, restored = (tree.solved._replace(v=x) for x in (z, v))
    return Intermediates(scaled, ordered, d, e, explicit_q, tree, transformed, restored, solution)


def tree_intermediates(d: Array, e: Array, stages: Stages) -> Tree:
    """Of a solve of the tridiagonal matrices d (batch, n), e (batch, n - 1), on the host."""
    tree = tree_part(outputs_of(stevd, [d, e], stages), d.shape[1])
    return map_arrays(lambda x: move(x, "cpu"), tree)


def outputs_of(solve: Callable[..., Solution], inputs: Sequence[Array], stages: Stages) -> Outputs:
    outputs = defaultdict(list)

    def keep(name: str, _: tuple, output: Any) -> None:
        outputs[name].append(map_arrays(lambda x: x.copy(), output))

    solve(*inputs, stages=watch(stages, keep))
    return outputs


def tree_part(outputs: Outputs, n: int) -> Tree:
    if "tree" in outputs:
        return Tree(outputs["tear"][0], None, None, [], outputs["tree"][0])
    leaves, leaves_v = halves, halves_v = outputs["leaves"][0]
    levels = []
    parts = (outputs[x] for x in ("order", "deflate", "secular", "weights", "combine", "vectors"))
    for *first, (spectrum, columns), v in zip(*parts, strict=True):
        levels.append(Level(halves, halves_v, Merge._make([*first, columns]), spectrum, v))
        halves, halves_v = spectrum, v
    solved = Solved(halves.w[:, :n], halves_v[:, :n, :n], halves.converged)
    return Tree(outputs["tear"][0], leaves, leaves_v, levels, solved)


def explicit(q: Unitary | None, device: str, like: Array) -> Array:
    """q applied on `device` to identities that have the dtype and place of `like` (batch, n, …)."""
    assert q is not None, "a reduction that is asked for vectors must return its Q"
    batch, n = like.shape[:2]
    xp = namespace(like)
    identities = move(xp.tile(xp.eye(n, dtype=like.dtype), (batch, 1, 1)), device)
    return move(q.apply(identities), device_of(like))


def run_stage(stage: Callable[..., Any], device: str, *arguments: object) -> Any:
    """Call a stage on copies of its arguments on `device`, and bring its results to the host.

    A reduction's `q` stays where it is.
    """
    result = stage(*map_arrays(lambda x: move(x.copy(), device), arguments))
    return map_arrays(lambda x: move(x, "cpu"), result)
