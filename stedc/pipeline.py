"""The solver, written once for any set of stages. Batches are flat here, and not empty."""

from stedc.records import Array, Merge, Solved, Spectrum, Torn
from stedc.stages import Stages
from stedc.status import Solution


def solve_dense(a: Array, lower: bool, vectors: bool, stages: Stages) -> Solution:
    """Eigenpairs of a (batch, n, n), read from one triangle (LAPACK: syevd, heevd)."""
    if solution := stages.fused.whole(a, lower, vectors):
        return solution
    scaled = stages.scale(a, lower)
    d, e, q = stages.tridiagonalize(scaled.a)
    torn = stages.tear(d, e, stages.leaf_size)
    solved = climb_tree(torn, d.shape[1], vectors, stages)
    if vectors:
        solved = solved._replace(v=q.apply(solved.v))
    return stages.finish(solved, (scaled, torn))


def solve_tridiagonal(d: Array, e: Array, vectors: bool, stages: Stages) -> Solution:
    """Eigenpairs of the tridiagonal matrices d (batch, n), e (batch, n - 1) (LAPACK: stedc)."""
    torn = stages.tear(d, e, stages.leaf_size)
    return stages.finish(climb_tree(torn, d.shape[1], vectors, stages), (torn,))


def climb_tree(torn: Torn, n: int, vectors: bool, stages: Stages) -> Solved:
    """Solve the leaves, then merge neighbours until one block a matrix is left (LAPACK: laed0)."""
    batch = len(torn.info)
    spectrum, v = stages.leaves(torn, vectors)
    while len(spectrum.w) > batch:
        if merged := stages.fused.level(spectrum, torn, v):
            spectrum, v = merged
            continue
        spectrum, merge = merge_level(spectrum, torn, stages)
        if v is not None:
            v = stages.vectors(merge, v)
    # The padding's eigenvalues are the largest, so its rows and columns both come last.
    return Solved(spectrum.w[:, :n], None if v is None else v[:, :n, :n], spectrum.converged)


def merge_level(halves: Spectrum, torn: Torn, stages: Stages) -> tuple[Spectrum, Merge]:
    """Merge blocks 2i and 2i + 1, for every i (LAPACK: laed1)."""
    update = stages.order(halves, torn)
    deflation = stages.deflate(update)
    roots = stages.secular(deflation.equation)
    weights = stages.weights(deflation.equation, roots)
    spectrum, columns = stages.combine(halves, deflation, roots, weights)
    return spectrum, Merge(update, deflation, roots, weights, columns)
