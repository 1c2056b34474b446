"""The eigensolver, written once for any set of stages: reduce, climb the tree, transform back.

A = Q T Qᴴ with a tridiagonal T, T = Z diag(w) Zᵀ by divide and conquer, and V = Q Z. The method is
Cuppen's, "A divide and conquer method for the symmetric tridiagonal eigenproblem" (1981).

    A ─ scale ─ sort_rows ─ tridiagonalize ─ (d, e) ─ tear ─ leaves ─ each level of merges ─ (w, Z)
                                  │                                                            │
    finish ◄── restore_rows ◄── q.apply ◄──────────────────────────────────────────────────────┘

Batches have one axis here, and are not empty. Arrays are only sliced, so that a solve can be traced
on arrays that have no entries yet.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from stedc.records import (
    Array,
    Deflation,
    Merge,
    RankOne,
    Reduction,
    Scaled,
    Solved,
    Spectrum,
    Subset,
    Tolerance,
    Torn,
)
from stedc.stages import Merged, Stages
from stedc.status import Solution


class Wanted(NamedTuple):
    """The options of an eigenproblem. The last three are for pencils."""

    lower: bool = True
    vectors: bool = True
    subset: Subset | None = None
    tolerance: Tolerance | None = None  # of a check of symmetry
    hermitian_eps: float | None = None  # the entries' eps, to check that they are Hermitian at all
    overwrite: tuple[bool, ...] = (False, False)  # for A and B
    tails: bool = False  # whether the tiny entries at the eigenvectors' ends must keep their digits
    orients: bool = True  # unless the caller gives the vectors their signs, and their NaN
    type: int = 1
    sigma: float | None = None
    rcond: float | None = None

    @property
    def takes_all(self) -> bool:
        """Whether every eigenvector is wanted, just as the tree gives it."""
        return self.vectors and self.subset is None and not self.tails

    def columns(self, n: int) -> slice:
        return slice(0, n) if self.subset is None else slice(self.subset[0], self.subset[1] + 1)

    def indices(self, n: int) -> range:
        return range(n)[self.columns(n)]


class Reduced(NamedTuple):
    """Any input as tridiagonal matrices, with all that leads back from those."""

    reduction: Reduction
    scalings: tuple[Scaled, ...] = ()
    rows: Array | None = None  # of `Sorted`
    upside_down: bool = False


def solve_dense(
    a: Array, wanted: Wanted, stages: Stages, from_last: bool | None = None, sorts: bool = True
) -> Solution:
    """Eigenpairs of a (batch, n, n), read from one triangle (LAPACK: syevd, heevd)."""
    if not wanted.tails or a.shape[1] <= stages.fused.ql_up_to:
        seen, lower, turned = _from_corner(a, wanted.lower, from_last)
        if solution := stages.fused.whole(
            seen, lower, wanted.vectors, wanted.subset, turned, sorts
        ):
            return solution
    a, *way_back = _scale_and_sort(a, wanted, stages, from_last, sorts)
    if wanted.takes_all and (found := stages.fused.tree_last(a, stages)):
        reduction, torn, solved = found
        return transform_back(Reduced(reduction, *way_back), torn, solved, wanted, stages)
    reduced = Reduced(stages.tridiagonalize(a, wanted.vectors), *way_back)
    return solve_reduced(reduced, wanted, stages)


def solve_band(band: Array, wanted: Wanted, stages: Stages) -> Solution:
    """Eigenpairs of the band matrices (batch, n, b + 1) (LAPACK: sbevd, hbevd)."""
    return solve_reduced(reduce_band(band, wanted, stages), wanted, stages)


def solve_tridiagonal(d: Array, e: Array, wanted: Wanted, stages: Stages) -> Solution:
    """Eigenpairs of the tridiagonal matrices d (batch, n), e (batch, n - 1) (LAPACK: stedc)."""
    return solve_reduced(Reduced(Reduction(d, e, None)), wanted, stages)


def solve_tree(d: Array, e: Array, vectors: bool, stages: Stages) -> Solved:
    """The stock `tree`, for a caller who runs it as one stage."""
    w, v, info = solve_tridiagonal(d, e, Wanted(vectors=vectors), stages)
    return Solved(w, v, (info == 0).astype(info.dtype))


def reduce_dense(
    a: Array, wanted: Wanted, stages: Stages, from_last: bool | None = None, sorts: bool = True
) -> Reduced:
    a, *way_back = _scale_and_sort(a, wanted, stages, from_last, sorts)
    return Reduced(stages.tridiagonalize(a, wanted.vectors), *way_back)


def _scale_and_sort(
    a: Array, wanted: Wanted, stages: Stages, from_last: bool | None, sorts: bool
) -> tuple[Array, Any, Any, Any]:
    """The matrices to reduce, and the later fields of their `Reduced`."""
    a, lower, upside_down = _from_corner(a, wanted.lower, from_last)
    if sorts and (both := stages.fused.scale_and_sort(a, lower, wanted.overwrite[0])):
        scaled, rows = both
        return scaled.a, (scaled,), rows, upside_down
    scaled = stages.scale(a, lower, wanted.overwrite[0])
    a, rows = stages.sort_rows(scaled.a) if sorts else (scaled.a, None)
    return a, (scaled,), rows, upside_down


def reduce_band(band: Array, wanted: Wanted, stages: Stages) -> Reduced:
    scaled = stages.scale_band(band)
    return Reduced(stages.chase(scaled.a, wanted.vectors), (scaled,))


def _from_corner(a: Array, lower: bool, from_last: bool | None) -> tuple[Array, bool, bool]:
    """The matrices as the stages see them, whether by their lower triangle, and whether reversed.

    The reduction starts at the first row or `from_last`. LAPACK starts at the last for an upper
    triangle, and users grade their matrices to suit, so that is the default. The stages always
    start at the first, and then get the rows and columns in reverse.
    """
    from_last = not lower if from_last is None else from_last
    return (a[:, ::-1, ::-1], not lower, True) if from_last else (a, lower, False)


def solve_reduced(reduced: Reduced, wanted: Wanted, stages: Stages) -> Solution:
    (d, e, _), n = reduced.reduction, reduced.reduction.d.shape[1]
    if wanted.takes_all and (solution := stages.fused.after_reduction(reduced)):
        return solution
    if stages.has_own_tree:
        torn = one_leaf(d, e, stages)
        w, v, converged = stages.tree(torn.d.copy(), torn.e[:, :-1].copy(), wanted.vectors)
        columns = wanted.columns(n)
        solved = Solved(w[:, columns], None if v is None else v[:, :, columns], converged)
    else:
        torn = stages.tear(d, e, stages.leaf_size)
        solved = climb_tree(torn, n, wanted, stages)
    return transform_back(reduced, torn, solved, wanted, stages)


def one_leaf(d: Array, e: Array, stages: Stages) -> Torn:
    """The matrices scaled and finite, but with no tear and no padding."""
    return stages.tear(d, e, max(d.shape[1], 2))


def transform_back(
    reduced: Reduced, torn: Torn, solved: Solved, wanted: Wanted, stages: Stages
) -> Solution:
    """The input's eigenpairs from those of the torn tridiagonal matrices."""
    (d, e, q), v = reduced.reduction, solved.v
    if v is not None:
        if wanted.tails and stages.fused.sturm:
            v = stages.fused.sturm.mend_tails(*one_leaf(d, e, stages)[:2], solved.w, v)
        v = v if q is None else q.apply(v)
        v = _in_input_order(v, reduced, stages)
    scalings: list[Scaled | Torn] = [*reduced.scalings, torn]
    if wanted.orients or reduced.upside_down:  # `finish` also puts the rows in order
        return stages.finish(solved._replace(v=v), scalings)
    return stages.finish(solved._replace(v=None), scalings)._replace(v=v)


def _in_input_order(v: Array, reduced: Reduced, stages: Stages) -> Array:
    rows, upside_down = reduced.rows, reduced.upside_down
    if rows is not None:
        if (restored := stages.fused.restore_and_orient(v, rows, upside_down)) is not None:
            return restored
        v = stages.restore_rows(v, rows)
    return v[:, ::-1] if upside_down else v


class Steps(NamedTuple):
    """All that differs between the eigensolver's climb of the tree and the SVD's."""

    leaves: Callable[[Torn, bool], Merged]
    fused_level: Callable[[Spectrum, Torn, Array | None, int], Merged | None]
    level: Callable[[Spectrum, Torn, Stages], tuple[Spectrum, Merge]]
    for_vectors: Callable[[Merge], Merge] = lambda merge: merge

    @classmethod
    def of_eigenvalues(cls, stages: Stages) -> "Steps":
        return cls(stages.leaves, stages.fused.level, merge_level)


def climb_tree(torn: Torn, n: int, wanted: Wanted, stages: Stages) -> Solved:
    """Solve the leaves, then merge neighbours until one block a matrix is left (LAPACK: laed0)."""
    spectrum, v = climb_for(wanted, torn, n, stages, Steps.of_eigenvalues(stages))
    return Solved(spectrum.w[:, wanted.columns(n)], v, spectrum.converged)


def climb_for(wanted: Wanted, torn: Torn, n: int, stages: Stages, steps: Steps) -> Merged:
    """The whole spectrum, and the wanted vectors."""
    # The padding's eigenvalues are the largest, so its rows and columns both come last.
    if wanted.vectors and wanted.subset is not None:
        spectrum, tree = _keep_records(torn, n, stages, steps)
        return spectrum, tree.vectors(wanted.columns(n), stages)
    spectrum, v = climb(torn, n, wanted.vectors, stages, steps=steps)
    return spectrum, None if v is None else v[:, :n, :n]


class TreeRecords(NamedTuple):
    """O(n log n) numbers, from which any eigenvectors of the tridiagonal matrices follow."""

    n: int
    merges: list[Merge]
    leaves_v: Array

    def vectors(self, columns: slice, stages: Stages) -> Array:
        return stages.select(self.merges, self.leaves_v, columns)[:, : self.n]


def climb(
    torn: Torn, n: int, vectors: bool, stages: Stages, blocks: int = 1, steps: Steps | None = None
) -> tuple[Spectrum, Array]:
    """Until so many blocks a matrix are left. Each level's records are used, and then dropped."""
    steps = steps or Steps.of_eigenvalues(stages)
    spectrum, v = steps.leaves(torn, vectors)
    while len(spectrum.w) > blocks * len(torn.info):
        if merged := steps.fused_level(spectrum, torn, v, n):
            spectrum, v = merged
            continue
        spectrum, merge = steps.level(spectrum, torn, stages)
        if v is not None:
            v = stages.vectors(steps.for_vectors(merge), v)
    return spectrum, v


def climb_keeping_records(
    torn: Torn, n: int, columns: slice, stages: Stages
) -> tuple[Solved, TreeRecords]:
    """The eigenvalues, for a caller who chooses the eigenvectors later."""
    spectrum, tree = _keep_records(torn, n, stages, Steps.of_eigenvalues(stages))
    return Solved(spectrum.w[:, columns], None, spectrum.converged), tree


def _keep_records(torn: Torn, n: int, stages: Stages, steps: Steps) -> tuple[Spectrum, TreeRecords]:
    """No level is fused here, since a fused one keeps its records on chip."""
    spectrum, leaves_v = steps.leaves(torn, True)
    merges = []
    while len(spectrum.w) > len(torn.info):
        spectrum, merge = steps.level(spectrum, torn, stages)
        merges.append(steps.for_vectors(merge))
    return spectrum, TreeRecords(n, merges, leaves_v)


def merge_level(halves: Spectrum, torn: Torn, stages: Stages) -> tuple[Spectrum, Merge]:
    """Merge blocks 2i and 2i + 1, for every i (LAPACK: laed1)."""
    return solve_update(halves, stages.order(halves, torn), stages)


def solve_update(halves: Spectrum, update: RankOne, stages: Stages) -> tuple[Spectrum, Merge]:
    """The eigenvalues of diag(poles) + rho z zᵀ, and the record of its eigenvectors."""
    return solve_deflated(halves, update, stages.deflate(update), stages)


def solve_deflated(
    halves: Spectrum, update: RankOne, deflation: Deflation, stages: Stages
) -> tuple[Spectrum, Merge]:
    """The stages that the eigensolver's merges and the SVD's have in common."""
    roots = stages.secular(deflation.equation)
    weights = stages.weights(deflation.equation, roots)
    spectrum, columns = stages.combine(halves, deflation, roots, weights)
    return spectrum, Merge(update, deflation, roots, weights, columns)
