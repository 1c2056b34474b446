"""The solver, written once for any set of stages. Batches are flat here, and not empty.

Arrays are only sliced here, so that a solve can be traced on arrays that have no entries yet.
"""

from math import inf
from typing import NamedTuple

from stedc.records import (
    Array,
    Cholesky,
    Factored,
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
from stedc.status import LinearSolution, Result, Solution


def solve_dense(
    a: Array,
    lower: bool,
    vectors: bool,
    stages: Stages,
    subset: Subset | None = None,
    overwrite: bool = False,
    tolerance: Tolerance | None = None,
) -> Solution:
    """Eigenpairs of a (batch, n, n), read from one triangle (LAPACK: syevd, heevd)."""
    symmetry = _check_symmetry([a], tolerance, stages)
    solution = solve_from_corner(a, lower, not lower, vectors, stages, subset, overwrite)
    return _reject(solution, symmetry, stages)


def solve_from_corner(
    a: Array,
    lower: bool,
    from_last: bool,
    vectors: bool,
    stages: Stages,
    subset: Subset | None,
    overwrite: bool,
    sorts: bool = True,
) -> Solution:
    """`solve_dense`, with a reduction that starts at the first row or at the last.

    LAPACK starts at the last for an upper triangle, and users grade their matrices to suit. The
    stages always start at the first, so they then get the rows and columns in reverse.
    """
    if from_last:
        a, lower = a[:, ::-1, ::-1], not lower
    if solution := stages.fused.whole(a, lower, vectors, subset, from_last, sorts):
        return solution
    scaled = stages.scale(a, lower, overwrite)
    a, rows = stages.sort_rows(scaled.a) if sorts else (scaled.a, None)
    torn, solved = _solve_reduced(stages.tridiagonalize(a, vectors), vectors, stages, subset)
    if vectors:
        v = stages.restore_rows(solved.v, rows) if sorts else solved.v
        solved = solved._replace(v=v[:, ::-1] if from_last else v)
    return stages.finish(solved, (scaled, torn))


def solve_pencil(
    a: Array,
    b: Array,
    lower: bool,
    vectors: bool,
    type: int,
    stages: Stages,
    subset: Subset | None = None,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    tolerance: Tolerance | None = None,
) -> Solution:
    """Eigenpairs of the pencils of a and b (batch, n, n), b definite (LAPACK: sygvd, hegvd)."""
    b = _distinct(b)
    symmetry = _check_symmetry([a, b], tolerance, stages)
    scaled_b, rows = stages.equilibrate(b, lower, overwrite_b)
    factor = stages.cholesky(scaled_b.a)
    options = lower, vectors, type, stages, subset, overwrite_a
    return _reject(_solve_standardized(a, scaled_b, rows, factor, *options), symmetry, stages)


def factor_definite(b: Array, lower: bool, rcond: float | None, stages: Stages) -> Factored:
    """The part of a pencil's solve that needs only b (batch, n, n)."""
    rows = rank = None
    if rcond is None:
        scaled, rows = stages.equilibrate(b, lower, False)
        matrix, info = stages.cholesky(scaled.a)
    else:
        scaled = stages.scale(b, lower, False)
        spectrum = solve_from_corner(scaled.a, True, False, True, stages, None, True)
        matrix, rank, info = stages.truncate(spectrum, rcond)
    matrix, info = stages.reject(LinearSolution(matrix, info), scaled.info)
    return Factored(matrix, rows, rank, scaled.exponent, info)


def solve_factored(
    a: Array,
    u: Array,
    rows: Array,
    exponent: Array,
    info: Array,
    lower: bool,
    vectors: bool,
    type: int,
    stages: Stages,
    subset: Subset | None = None,
    overwrite: bool = False,
    tolerance: Tolerance | None = None,
) -> Solution:
    """`solve_pencil`, given the arrays of a `Factored` without rcond."""
    u, rows, exponent, info = map(_distinct, (u, rows, exponent, info))
    symmetry = _check_symmetry([a], tolerance, stages)
    options = lower, vectors, type, stages, subset, overwrite
    solution = _solve_standardized(a, Scaled(u, exponent, info), rows, Cholesky(u, info), *options)
    return _reject(solution, symmetry, stages)


def solve_truncated(
    a: Array,
    x: Array,
    rank: Array,
    exponent: Array,
    info: Array,
    lower: bool,
    vectors: bool,
    rcond: float,
    stages: Stages,
    subset: Subset | None = None,
    overwrite: bool = False,
    tolerance: Tolerance | None = None,
) -> Solution:
    """`solve_pencil` of type 1 within a basis, given the arrays of a `Factored` with rcond."""
    x, rank, exponent, info = map(_distinct, (x, rank, exponent, info))
    symmetry, first = _check_symmetry([a], tolerance, stages), subset[0] if subset else 0
    scaled = stages.scale(a, lower, overwrite)
    c, massless = stages.project(scaled.a, x, rank, rcond)
    solution = solve_from_corner(c, True, False, vectors, stages, subset, True, sorts=False)
    solution = stages.fill_dropped(solution, rank, first, 0.0)  # or they might count as overflow
    if vectors:
        solution = solution._replace(v=stages.expand(solution.v, x))
    of_b = Scaled(x, exponent, info), Cholesky(x, massless)
    solution = stages.finish_pencil(solution, scaled, *of_b, 1)
    return _reject(stages.fill_dropped(solution, rank, first, inf), symmetry, stages)


def solve_shifted(
    a: Array,
    b: Array,
    lower: bool,
    vectors: bool,
    sigma: float,
    stages: Stages,
    subset: Subset | None = None,
    tolerance: Tolerance | None = None,
) -> Solution:
    """`solve_pencil` of type 1 for a semidefinite B, through the pencil (B, A - sigma B)."""
    symmetry, columns = _check_symmetry([a, b], tolerance, stages), _columns(a.shape[1], subset)
    shifted, rows = stages.equilibrate(stages.shift_pencil(a, b, lower, sigma), lower, True)
    factor, scaled = stages.cholesky(shifted.a), stages.scale_sides(b, rows, lower, 1, False)
    c = stages.standardize(scaled.a, factor.u, 1)
    weights = stages.weigh_rounding(c, factor.u)
    spectrum = solve_from_corner(c, True, not lower, vectors, stages, None, True, sorts=False)
    wanted = range(columns.start, columns.stop)
    solution, rank, info = stages.invert(spectrum, weights, scaled, factor, sigma, wanted)
    if vectors:
        v = stages.recover(solution.v, factor.u, 1)
        solution = solution._replace(v=stages.scale_rows(v, rows, 1))
    solution = stages.finish_pencil(solution, shifted, scaled, factor._replace(info=info), 1)
    return _reject(stages.fill_dropped(solution, rank, wanted.start, inf), symmetry, stages)


def _solve_standardized(
    a: Array,
    scaled_b: Scaled,
    rows: Array,
    factor: Cholesky,
    lower: bool,
    vectors: bool,
    type: int,
    stages: Stages,
    subset: Subset | None,
    overwrite: bool,
) -> Solution:
    scaled_a = stages.scale_sides(a, rows, lower, type, overwrite)
    c = stages.standardize(scaled_a.a, factor.u, type)
    # C keeps the order of U's rows, on which the small entries of its eigenvectors depend.
    solution = solve_from_corner(c, True, not lower, vectors, stages, subset, True, sorts=False)
    if vectors:
        v = stages.recover(solution.v, factor.u, type)
        solution = solution._replace(v=stages.scale_rows(v, rows, type))
    return stages.finish_pencil(solution, scaled_a, scaled_b, factor, type)


def _distinct(x: Array) -> Array:
    """A batch stride of 0 stands for one B, whose work is done once."""
    return x if x.strides[0] else x[:1]


def solve_linear(
    a: Array,
    b: Array,
    lower: bool,
    shift: float,
    stages: Stages,
    tolerance: Tolerance | None = None,
) -> LinearSolution:
    """The x with (A + shift I) x = b, for a (batch, n, n) and b (batch, n, k) (LAPACK: posv)."""
    symmetry = _check_symmetry([a], tolerance, stages)
    return _reject(stages.solve_definite(a, b, lower, shift), symmetry, stages)


def _check_symmetry(
    inputs: list[Array], tolerance: Tolerance | None, stages: Stages
) -> list[Array]:
    """An `info` for each input. This comes first, since a solve may overwrite them."""
    return [] if tolerance is None else [stages.check_symmetry(x, *tolerance) for x in inputs]


def _reject(result: Result, symmetry: list[Array], stages: Stages) -> Result:
    for info in symmetry:
        result = stages.reject(result, info)
    return result


def solve_band(
    band: Array, vectors: bool, stages: Stages, subset: Subset | None = None
) -> Solution:
    """Eigenpairs of the band matrices (batch, n, b + 1) (LAPACK: sbevd, hbevd)."""
    scaled = stages.scale_band(band)
    torn, solved = _solve_reduced(stages.chase(scaled.a, vectors), vectors, stages, subset)
    return stages.finish(solved, (scaled, torn))


def solve_tridiagonal(
    d: Array, e: Array, vectors: bool, stages: Stages, subset: Subset | None = None
) -> Solution:
    """Eigenpairs of the tridiagonal matrices d (batch, n), e (batch, n - 1) (LAPACK: stedc)."""
    torn, solved = _tear_and_solve(d, e, vectors, stages, subset)
    return stages.finish(solved, (torn,))


def solve_tree(d: Array, e: Array, vectors: bool, stages: Stages) -> Solved:
    """The stock `tree`, for a caller who runs it as one stage."""
    w, v, info = solve_tridiagonal(d, e, vectors, stages)
    return Solved(w, v, (info == 0).astype(info.dtype))


def _tear_and_solve(
    d: Array, e: Array, vectors: bool, stages: Stages, subset: Subset | None
) -> tuple[Torn, Solved]:
    n = d.shape[1]
    if stages.has_own_tree:
        torn = stages.tear(d, e, max(n, 2))  # into one leaf: scaled, finite and without padding
        w, v, converged = stages.tree(torn.d.copy(), torn.e[:, :-1].copy(), vectors)
        columns = _columns(n, subset)
        return torn, Solved(w[:, columns], None if v is None else v[:, :, columns], converged)
    torn = stages.tear(d, e, stages.leaf_size)
    return torn, climb_tree(torn, n, vectors, stages, subset)


def _columns(n: int, subset: Subset | None) -> slice:
    return slice(0, n) if subset is None else slice(subset[0], subset[1] + 1)


def _solve_reduced(
    reduction: Reduction, vectors: bool, stages: Stages, subset: Subset | None
) -> tuple[Torn, Solved]:
    d, e, q = reduction
    torn, solved = _tear_and_solve(d, e, vectors, stages, subset)
    return torn, solved if q is None else solved._replace(v=q.apply(solved.v))


def climb_tree(
    torn: Torn, n: int, vectors: bool, stages: Stages, subset: Subset | None = None
) -> Solved:
    """Solve the leaves, then merge neighbours until one block a matrix is left (LAPACK: laed0)."""
    # The padding's eigenvalues are the largest, so its rows and columns both come last.
    columns = _columns(n, subset)
    if vectors and subset is not None:
        solved, tree = _climb_keeping_records(torn, n, columns, stages)
        return solved._replace(v=tree.vectors(columns, stages))
    spectrum, v = _climb(torn, n, vectors, stages)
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
    return Solved(spectrum.w[:, columns], None, spectrum.converged), TreeRecords(
        n, merges, leaves_v
    )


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
