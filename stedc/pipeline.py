"""The solver, written once for any set of stages. Batches are flat here, and not empty.

Arrays are only sliced here, so that a solve can be recorded on arrays that have no entries yet.
"""

from stedc.records import Array, Merge, Reduction, Scaled, Solved, Spectrum, Subset, Torn
from stedc.stages import Stages
from stedc.status import Solution


def solve_dense(
    a: Array,
    lower: bool,
    vectors: bool,
    stages: Stages,
    subset: Subset | None = None,
    overwrite: bool = False,
) -> Solution:
    """Eigenpairs of a (batch, n, n), read from one triangle (LAPACK: syevd, heevd)."""
    if subset is None and (solution := stages.fused.whole(a, lower, vectors)):
        return solution
    scaled = stages.scale(a, lower, overwrite)
    return _solve_reduced(scaled, stages.tridiagonalize(scaled.a, vectors), vectors, stages, subset)


def solve_band(
    band: Array, vectors: bool, stages: Stages, subset: Subset | None = None
) -> Solution:
    """Eigenpairs of the band matrices (batch, n, b + 1) (LAPACK: sbevd, hbevd)."""
    scaled = stages.scale_band(band)
    return _solve_reduced(scaled, stages.chase(scaled.a, vectors), vectors, stages, subset)


def solve_tridiagonal(
    d: Array, e: Array, vectors: bool, stages: Stages, subset: Subset | None = None
) -> Solution:
    """Eigenpairs of the tridiagonal matrices d (batch, n), e (batch, n - 1) (LAPACK: stedc)."""
    torn = stages.tear(d, e, stages.leaf_size)
    return stages.finish(climb_tree(torn, d.shape[1], vectors, stages, subset), (torn,))


def _solve_reduced(
    scaled: Scaled, reduction: Reduction, vectors: bool, stages: Stages, subset: Subset | None
) -> Solution:
    d, e, q = reduction
    torn = stages.tear(d, e, stages.leaf_size)
    solved = climb_tree(torn, d.shape[1], vectors, stages, subset)
    if vectors:
        assert q is not None
        solved = solved._replace(v=q.apply(solved.v))
    return stages.finish(solved, (scaled, torn))


def climb_tree(
    torn: Torn, n: int, vectors: bool, stages: Stages, subset: Subset | None = None
) -> Solved:
    """Solve the leaves, then merge neighbours until one block a matrix is left (LAPACK: laed0)."""
    # The padding's eigenvalues are the largest, so its rows and columns both come last.
    columns = slice(0, n) if subset is None else slice(subset[0], subset[1] + 1)
    if vectors and subset is not None:
        spectrum, v = _climb_and_select(torn, columns, stages)
        v = v[:, :n]
    else:
        spectrum, v = _climb(torn, vectors, stages)
        v = None if v is None else v[:, :n, :n]
    return Solved(spectrum.w[:, columns], v, spectrum.converged)


def _climb(torn: Torn, vectors: bool, stages: Stages) -> tuple[Spectrum, Array]:
    """All eigenvectors or none: each level's records are used at once, and dropped."""
    spectrum, v = stages.leaves(torn, vectors)
    while len(spectrum.w) > len(torn.info):
        if merged := stages.fused.level(spectrum, torn, v):
            spectrum, v = merged
            continue
        spectrum, merge = merge_level(spectrum, torn, stages)
        if v is not None:
            v = stages.vectors(merge, v)
    return spectrum, v


def _climb_and_select(torn: Torn, columns: slice, stages: Stages) -> tuple[Spectrum, Array]:
    """Some eigenvectors: the records of all levels are kept, which a fused level cannot do."""
    spectrum, leaves_v = stages.leaves(torn, True)
    merges = []
    while len(spectrum.w) > len(torn.info):
        spectrum, merge = merge_level(spectrum, torn, stages)
        merges.append(merge)
    return spectrum, stages.select(merges, leaves_v, columns)


def merge_level(halves: Spectrum, torn: Torn, stages: Stages) -> tuple[Spectrum, Merge]:
    """Merge blocks 2i and 2i + 1, for every i (LAPACK: laed1)."""
    update = stages.order(halves, torn)
    deflation = stages.deflate(update)
    roots = stages.secular(deflation.equation)
    weights = stages.weights(deflation.equation, roots)
    spectrum, columns = stages.combine(halves, deflation, roots, weights)
    return spectrum, Merge(update, deflation, roots, weights, columns)
