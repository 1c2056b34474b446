"""The eigensolver, written once for any set of stages: reduce, climb the tree, transform back.

Batches have one axis here, and are not empty. Arrays are only sliced, so that a solve can be traced
on arrays that have no entries yet.
"""

from typing import NamedTuple

from stedc.records import (
    Array,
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
from stedc.stages import Stages
from stedc.status import Solution


class Wanted(NamedTuple):
    """The options of an eigenproblem. The last three are for pencils."""

    lower: bool = True
    vectors: bool = True
    subset: Subset | None = None
    tolerance: Tolerance | None = None  # of a check of symmetry
    hermitian_eps: float | None = None  # the entries' eps, to check that they are Hermitian at all
    overwrite: tuple[bool, ...] = (False, False)  # for A and B
    type: int = 1
    sigma: float | None = None
    rcond: float | None = None

    def columns(self, n: int) -> slice:
        return slice(0, n) if self.subset is None else slice(self.subset[0], self.subset[1] + 1)


def solve_dense(
    a: Array, wanted: Wanted, stages: Stages, from_last: bool | None = None, sorts: bool = True
) -> Solution:
    """Eigenpairs of a (batch, n, n), read from one triangle (LAPACK: syevd, heevd).

    The reduction starts at the first row or `from_last`. LAPACK starts at the last for an upper
    triangle, and users grade their matrices to suit, so that is the default. The stages always
    start at the first, and then get the rows and columns in reverse.
    """
    lower, vectors = wanted.lower, wanted.vectors
    if from_last := not lower if from_last is None else from_last:
        a, lower = a[:, ::-1, ::-1], not lower
    if solution := stages.fused.whole(a, lower, vectors, wanted.subset, from_last, sorts):
        return solution
    scaled = stages.scale(a, lower, wanted.overwrite[0])
    a, rows = stages.sort_rows(scaled.a) if sorts else (scaled.a, None)
    torn, solved = _solve_reduced(stages.tridiagonalize(a, vectors), wanted, stages)
    if solved.v is not None:
        v = stages.restore_rows(solved.v, rows) if sorts else solved.v
        solved = solved._replace(v=v[:, ::-1] if from_last else v)
    return stages.finish(solved, (scaled, torn))


def solve_band(band: Array, wanted: Wanted, stages: Stages) -> Solution:
    """Eigenpairs of the band matrices (batch, n, b + 1) (LAPACK: sbevd, hbevd)."""
    scaled = stages.scale_band(band)
    torn, solved = _solve_reduced(stages.chase(scaled.a, wanted.vectors), wanted, stages)
    return stages.finish(solved, (scaled, torn))


def solve_tridiagonal(d: Array, e: Array, wanted: Wanted, stages: Stages) -> Solution:
    """Eigenpairs of the tridiagonal matrices d (batch, n), e (batch, n - 1) (LAPACK: stedc)."""
    torn, solved = _solve_reduced(Reduction(d, e, None), wanted, stages)
    return stages.finish(solved, (torn,))


def solve_tree(d: Array, e: Array, vectors: bool, stages: Stages) -> Solved:
    """The stock `tree`, for a caller who runs it as one stage."""
    w, v, info = solve_tridiagonal(d, e, Wanted(vectors=vectors), stages)
    return Solved(w, v, (info == 0).astype(info.dtype))


def _solve_reduced(reduction: Reduction, wanted: Wanted, stages: Stages) -> tuple[Torn, Solved]:
    (d, e, q), n = reduction, reduction.d.shape[1]
    if stages.has_own_tree:
        torn = stages.tear(d, e, max(n, 2))  # into one leaf: scaled, finite and without padding
        w, v, converged = stages.tree(torn.d.copy(), torn.e[:, :-1].copy(), wanted.vectors)
        columns = wanted.columns(n)
        solved = Solved(w[:, columns], None if v is None else v[:, :, columns], converged)
    else:
        torn = stages.tear(d, e, stages.leaf_size)
        solved = climb_tree(torn, n, wanted, stages)
    return torn, solved if q is None else solved._replace(v=q.apply(solved.v))


def climb_tree(torn: Torn, n: int, wanted: Wanted, stages: Stages) -> Solved:
    """Solve the leaves, then merge neighbours until one block a matrix is left (LAPACK: laed0)."""
    # The padding's eigenvalues are the largest, so its rows and columns both come last.
    columns = wanted.columns(n)
    if wanted.vectors and wanted.subset is not None:
        solved, tree = _climb_keeping_records(torn, n, columns, stages)
        return solved._replace(v=tree.vectors(columns, stages))
    spectrum, v = _climb(torn, n, wanted.vectors, stages)
    return Solved(spectrum.w[:, columns], None if v is None else v[:, :n, :n], spectrum.converged)


class TreeRecords(NamedTuple):
    """O(n log n) numbers, from which any eigenvectors of the tridiagonal matrices follow."""

    n: int
    merges: list[Merge]
    leaves_v: Array

    def vectors(self, columns: slice, stages: Stages) -> Array:
        return stages.select(self.merges, self.leaves_v, columns)[:, : self.n]


def solve_deferring_vectors(
    scaled: Scaled, d: Array, e: Array, columns: slice, stages: Stages
) -> tuple[Solution, TreeRecords]:
    """Those eigenvalues of reduced matrices, for a caller who forms the vectors a few at a time."""
    torn = stages.tear(d, e, stages.leaf_size)
    solved, tree = _climb_keeping_records(torn, d.shape[1], columns, stages)
    return stages.finish(solved, (scaled, torn)), tree


def _climb(torn: Torn, n: int, vectors: bool, stages: Stages) -> tuple[Spectrum, Array]:
    """All eigenvectors or none: each level's records are used at once, and dropped."""
    spectrum, v = stages.leaves(torn, vectors)
    while len(spectrum.w) > len(torn.info):
        if merged := stages.fused.level(spectrum, torn, v, n):
            spectrum, v = merged
            continue
        spectrum, merge = merge_level(spectrum, torn, stages)
        if v is not None:
            v = stages.vectors(merge, v)
    return spectrum, v


def _climb_keeping_records(
    torn: Torn, n: int, columns: slice, stages: Stages
) -> tuple[Solved, TreeRecords]:
    """No level is fused here, since a fused one keeps its records on chip."""
    spectrum, leaves_v = stages.leaves(torn, True)
    merges = []
    while len(spectrum.w) > len(torn.info):
        spectrum, merge = merge_level(spectrum, torn, stages)
        merges.append(merge)
    tree = TreeRecords(n, merges, leaves_v)
    return Solved(spectrum.w[:, columns], None, spectrum.converged), tree


def merge_level(halves: Spectrum, torn: Torn, stages: Stages) -> tuple[Spectrum, Merge]:
    """Merge blocks 2i and 2i + 1, for every i (LAPACK: laed1)."""
    return solve_update(halves, stages.order(halves, torn), stages)


def solve_update(halves: Spectrum, update: RankOne, stages: Stages) -> tuple[Spectrum, Merge]:
    """The eigenvalues of diag(poles) + rho z zᵀ, and the record of its eigenvectors."""
    deflation = stages.deflate(update)
    roots = stages.secular(deflation.equation)
    weights = stages.weights(deflation.equation, roots)
    spectrum, columns = stages.combine(halves, deflation, roots, weights)
    return spectrum, Merge(update, deflation, roots, weights, columns)
