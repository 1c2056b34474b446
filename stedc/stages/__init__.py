"""`Stages`: what each stage takes and returns, and the fused functions that stand for several."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from math import inf
from typing import Any, Literal, NamedTuple, Protocol

from stedc.records import (
    Array,
    Basis,
    Bidiagonal,
    Cholesky,
    Columns,
    Deflation,
    Equilibrated,
    Inverted,
    Merge,
    Projected,
    RankOne,
    Reduction,
    Roots,
    Scaled,
    Secular,
    Solved,
    Sorted,
    Spectrum,
    Torn,
    Triangular,
    Triplets,
)
from stedc.stages import contracts, precision
from stedc.stages.contracts import Checked, unchecked
from stedc.status import LinearSolution, Result, SingularSolution, Solution

Replay = Callable[..., Any]  # (solve, inputs, *options), whose launches it traces once a shape
Merged = tuple[Spectrum, Array | None]


class Sturm(NamedTuple):
    """The functions of `stedc.sturm` for one device."""

    count_up_to: Callable[[Array, Array, Array], Array]
    bisect: Callable[[Array, Array, range], tuple[Array, Array]]
    twisted_vectors: Callable[[Array, Array, Array], Array]
    mend_tails: Callable[[Array, Array, Array, Array], Array]


class Thresholds(NamedTuple):
    """Where a call that waits takes another way. The GPU's `Tuning` has fields of these names, and
    says what they count. The defaults are for the NumPy stages."""

    pausing_from: int = 256
    pausing_work: float = 0
    long_from: int = 8192
    rows_per_pair: int = 64
    staged_from: float = inf
    part_bytes: int = 1
    part_matrices: int = 1
    most_parts: int = 1


class Fused(NamedTuple):
    """Stands for a run of stock stages. A function returns None for shapes it leaves to them."""

    # (a, lower, vectors, subset, whether to return v's rows in reverse, whether to sort a's)
    whole: Callable[..., Solution | None] = lambda *_: None
    # (halves, torn, v, n): the root's vectors may come without the padding beyond n
    level: Callable[[Spectrum, Torn, Array | None, int], Merged | None] = lambda *_: None
    # The same for an SVD's tree, where v holds the vectors of both sides
    arrow_level: Callable[[Spectrum, Torn, Array | None, int], Merged | None] = lambda *_: None
    # (a, lower, overwrite): a `Scaled` whose matrices are sorted, and the rows of that `Sorted`.
    # It may leave out entries that this set's `tridiagonalize` does not read.
    scale_and_sort: Callable[[Array, bool, bool], Any] = lambda *_: None
    # (v, rows, whether to reverse them too): `restore_rows`, which may do the work of `finish` on v
    restore_and_orient: Callable[[Array, Array, bool], Array | None] = lambda *_: None
    # (a `Reduced`): all eigenpairs, by the stages from `tear` to `finish`
    after_reduction: Callable[..., Solution | None] = lambda *_: None
    # (a, the options of an SVD)
    whole_svd: Callable[..., SingularSolution | None] = lambda *_: None
    # (a, stages), for all eigenvectors of scaled matrices: their Q is in `Solved` already
    tree_last: Callable[..., tuple[Reduction, Torn, Solved] | None] = lambda *_: None
    # (a, vectors) gives the results of `scale_general`, without its copy of a, and of `factor_qr`
    scale_and_factor: Callable[[Array, bool], tuple[Scaled, Triangular] | None] = lambda *_: None
    # Copies a batch of matrices unless a solve can return it. With it, a tall Q is applied last.
    as_result: Callable[[Array], Array] | None = None
    ql_up_to: int = 0  # the order up to which `whole` makes no merge
    as_dense: Any = None  # (d, e) gives lower triangles for `whole`, up to that order
    # For a pencil of type 1: (a, b, lower) gives a `Standard`, and (C's solution, that) its own.
    standardize: Callable[[Array, Array, bool], Any] = lambda *_: None
    recover: Callable[[Solution, Any], Solution] | None = None
    # (a, u, rows, lower) gives the `Scaled` of C for a B that is factored already.
    standardize_factored: Callable[[Array, Array, Array, bool], Any] = lambda *_: None
    sturm: Sturm | None = None  # for a few eigenpairs of a long matrix, and for tiny components
    # (begin, inputs, *options) runs a pipeline that returns a `Paused`, for a window of values
    pausing: Callable[..., Any] | None = None
    thresholds: Thresholds = Thresholds()


class Reject(Protocol):
    def __call__(self, result: Result, info: Array, /) -> Result: ...


class Declaration(NamedTuple):
    """All that the checks and `watch` need to know of a stage."""

    contract: Callable[..., Any]
    overwrites: bool = False  # whether it may overwrite its first argument
    overwrite_flags: int = 0  # how many of its last arguments say what it may overwrite


def stage(contract: Callable[..., Any], **facts: Any) -> Any:
    return field(metadata={"stage": Declaration(contract, **facts)})


class StockTree:
    """The `tree` that the stages from `tear` to `vectors` make. Each set binds its own.

    It refers back to its set, so it is no dataclass: Dask would follow those fields for ever.
    """

    def __init__(self, solve: Callable[..., Solved], stages: "Stages | None" = None) -> None:
        self.solve, self.stages = solve, stages

    def __call__(self, d: Array, e: Array, vectors: bool) -> Solved:
        return self.solve(d, e, vectors, self.stages)


class SelectByVectors:
    """The `select` of a set whose `vectors` is swapped. The stock one would pass that stage by."""

    def __init__(self, vectors: Callable[[Merge, Array], Array]) -> None:
        self.vectors = vectors

    def __call__(self, merges: Sequence[Merge], v: Array, columns: slice) -> Array:
        for merge in merges:
            v = self.vectors(merge, v)
        return v[:, :, columns].copy()


@dataclass(frozen=True, eq=False, kw_only=True)
class Stages:
    """One function a stage, each over a whole batch. Swap one with `dataclasses.replace`.

    What a swapped stage returns is checked for its type, shape, dtype, layout and device.

    A stage may overwrite an argument only where its declaration says so, and so may a reduction's
    `q.apply`. These are the stages of an eigensolve, with the records of `stedc.records`:

        scale(a, lower, overwrite) -> Scaled        scale_band(band) -> Scaled
        sort_rows(a) -> Sorted
        tridiagonalize(a, vectors) -> Reduction     chase(band, vectors) -> Reduction
        tree(d, e, vectors) -> Solved, which unless it is swapped consists of
            tear(d, e, leaf_size) -> Torn
            leaves(torn, vectors) -> (Spectrum, v or None)
            order(halves, torn) -> RankOne
            deflate(update) -> Deflation
            secular(equation) -> Roots
            weights(equation, roots) -> array (merges, size)
            combine(halves, deflation, roots, weights) -> (Spectrum, Columns)
            vectors(merge, halves_v) -> array (merges, size, size)
            select(merges, leaves_v, columns) -> array (batch, size, k), for a subset; unless it
                is swapped too, it cuts the subset from the result of a swapped `vectors`
        restore_rows(v, rows) -> array (batch, n, k)
        finish(solved, scalings) -> Solution
    """

    device: Literal["cpu", "cuda"]
    leaf_size: int
    # (a, lower, overwrite)
    scale: Callable[[Array, bool, bool], Scaled] = stage(contracts.scaled, overwrite_flags=1)
    sort_rows: Callable[[Array], Sorted] = stage(contracts.sorted_rows, overwrites=True)
    # (v, rows)
    restore_rows: Callable[[Array, Array], Array] = stage(contracts.like_first, overwrites=True)
    # (a, vectors)
    tridiagonalize: Callable[[Array, bool], Reduction] = stage(contracts.reduction, overwrites=True)
    # Band input enters by these two instead: (band) and (band, vectors).
    scale_band: Callable[[Array], Scaled] = stage(contracts.scaled)
    chase: Callable[[Array, bool], Reduction] = stage(contracts.reduction, overwrites=True)
    # (d, e, leaf_size)
    tear: Callable[[Array, Array, int], Torn] = stage(contracts.torn)
    # (torn, vectors)
    leaves: Callable[[Torn, bool], tuple[Spectrum, Array | None]] = stage(contracts.leaves)
    order: Callable[[Spectrum, Torn], RankOne] = stage(contracts.rank_one)
    deflate: Callable[[RankOne], Deflation] = stage(contracts.deflation)
    secular: Callable[[Secular], Roots] = stage(contracts.roots)
    weights: Callable[[Secular, Roots], Array] = stage(contracts.weights)
    combine: Callable[[Spectrum, Deflation, Roots, Array], tuple[Spectrum, Columns]] = stage(
        contracts.combined
    )
    vectors: Callable[[Merge, Array], Array] = stage(contracts.merged)
    # (merges, leaves_v, columns)
    select: Callable[[Sequence[Merge], Array, slice], Array] = stage(contracts.selected)
    finish: Callable[[Solved, Sequence[Scaled | Torn]], Solution] = stage(
        contracts.solution, overwrites=True
    )

    # Pencils. Whatever comes from B has a batch of 1, for one B with many A, or else A's batch.
    cholesky: Callable[[Array], Cholesky] = stage(contracts.cholesky, overwrites=True)
    # (a, u, type); the lower triangle of the result counts
    standardize: Callable[[Array, Array, int], Array] = stage(contracts.like_first, overwrites=True)
    # (v, u, type)
    recover: Callable[[Array, Array, int], Array] = stage(contracts.like_first, overwrites=True)
    finish_pencil: Callable[[Solution, Scaled, Scaled, Cholesky, int], Solution] = stage(
        contracts.solution, overwrites=True
    )
    # (a, atol, rtol)
    check_symmetry: Callable[[Array, float, float], Array] = stage(contracts.info)
    reject: Reject = stage(contracts.same_result, overwrites=True)
    # (a, b, lower, shift)
    solve_definite: Callable[[Array, Array, bool, float], LinearSolution] = stage(
        contracts.linear_solution
    )
    # (u, rows, b)
    solve_factored: Callable[[Array, Array, Array], LinearSolution] = stage(
        contracts.factored_solution
    )
    # (b, lower, overwrite)
    equilibrate: Callable[[Array, bool, bool], Equilibrated] = stage(
        contracts.equilibrated, overwrite_flags=1
    )
    # (a, rows, lower, type, overwrite)
    scale_sides: Callable[[Array, Array, bool, int, bool], Scaled] = stage(
        contracts.scaled, overwrite_flags=1
    )
    # (v, rows, type); it also orients v
    scale_rows: Callable[[Array, Array, int], Array] = stage(contracts.like_first, overwrites=True)
    # A pencil whose B drops directions takes the next four.
    # (the eigenpairs of B, rcond)
    truncate: Callable[[Solution, float], Basis] = stage(contracts.basis)
    # (a, x, rank, rcond)
    project: Callable[[Array, Array, Array, float], Projected] = stage(
        contracts.projected, overwrites=True
    )
    # (y, x); it also orients the result
    expand: Callable[[Array, Array], Array] = stage(contracts.like_first)
    # (solution, rank, the index of its first pair, value)
    fill_dropped: Callable[[Solution, Array, int, float], Solution] = stage(
        contracts.solution, overwrites=True
    )
    # A pencil with `sigma` takes the next two, and `fill_dropped`.
    # (a, b, lower, sigma)
    shift_pencil: Callable[[Array, Array, bool, float], Array] = stage(contracts.like_first)
    # (C's eigenvalues with U⁻¹ Y, the Scaled of B, the Cholesky, sigma, the columns)
    invert: Callable[[Solution, Scaled, Cholesky, float, range], Inverted] = stage(
        contracts.inverted
    )
    # (a, eps)
    check_hermitian: Callable[[Array, float], Array] = stage(contracts.info)

    # The SVD.
    # (a, overwrite)
    scale_general: Callable[[Array, bool], Scaled] = stage(contracts.scaled_tall, overwrite_flags=1)
    # (a, vectors)
    factor_qr: Callable[[Array, bool], Triangular] = stage(contracts.triangular, overwrites=True)
    # (a, vectors)
    bidiagonalize: Callable[[Array, bool], Bidiagonal] = stage(
        contracts.bidiagonal, overwrites=True
    )
    # Its tree takes the next six, and `secular`, `weights`, `combine`, `vectors` and `select`.
    # (d, e, leaf_size)
    tear_bidiagonal: Callable[[Array, Array, int], Torn] = stage(contracts.torn)
    # (torn, vectors)
    bidiagonal_leaves: Callable[[Torn, bool], Merged] = stage(contracts.bidiagonal_leaves)
    order_arrow: Callable[[Spectrum, Torn], RankOne] = stage(contracts.rank_one)
    deflate_arrow: Callable[[RankOne], Deflation] = stage(contracts.deflation)
    both_sides: Callable[[Merge], Merge] = stage(contracts.both_sides)
    singular_values: Callable[[Spectrum, Torn], Solved] = stage(contracts.singular_values)
    # (triplets, scaled, whether the input was wide)
    finish_svd: Callable[[Triplets, Scaled, bool], SingularSolution] = stage(
        contracts.singular_solution
    )

    # (d, e, vectors), for finite d (batch, n) and e (batch, n - 1) with entries below 1
    tree: Callable[[Array, Array, bool], Solved]

    # `replace` copies neither of these, so no fused kernel or replay can pass by a swapped stage.
    fused: Fused = field(default=Fused(), init=False)
    replay: Replay | None = field(default=None, init=False)
    # The stages that need no check. `replace` copies this field; None stands for all given here.
    trusted: Mapping[str, object] | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        given = {name: getattr(self, name) for name in _CONTRACTS}
        trusted = dict(given if self.trusted is None else self.trusted)
        if isinstance(self.tree, StockTree) and self.tree is trusted.get("tree"):
            given["tree"] = trusted["tree"] = StockTree(self.tree.solve, self)
        if isinstance(self.select, SelectByVectors):
            given["select"] = trusted["select"]
        for name, function in precision.fitted(given, trusted).items():
            if function is None or function is not trusted.get(name):
                if not callable(function):
                    raise TypeError(f"stage {name!r} must be a function, got {function!r}")
                function = Checked(name, self.device, unchecked(function), _CONTRACTS[name])
            object.__setattr__(self, name, function)
        if self.vectors is not trusted["vectors"] and self.select is trusted["select"]:
            object.__setattr__(self, "select", SelectByVectors(self.vectors))
        object.__setattr__(self, "trusted", trusted)

    @property
    def has_own_tree(self) -> bool:
        return not isinstance(self.tree, StockTree)

    def fusing(self, fused: Fused, replay: Replay | None = None) -> "Stages":
        stages = replace(self)
        object.__setattr__(stages, "fused", fused)
        object.__setattr__(stages, "replay", replay)
        return stages


DECLARED: dict[str, Declaration] = {
    x.name: x.metadata["stage"] for x in fields(Stages) if x.metadata
}
_CONTRACTS = {name: x.contract for name, x in DECLARED.items()} | {"tree": contracts.solved}
