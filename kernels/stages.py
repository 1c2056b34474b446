"""The CUDA set of stages."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

from stedc import pipeline
from stedc.kernels.definite import canonical, cholesky, equilibrate, linear, pencil, shifted
from stedc.kernels.launch.batching import solve_replayed
from stedc.kernels.scaling import finish, scale, sort, status, symmetry
from stedc.kernels.small import solve
from stedc.kernels.tree import (
    combine,
    deflate,
    leaves,
    level,
    order,
    secular,
    select,
    tear,
    vectors,
    weights,
)
from stedc.kernels.tridiag.one_stage import reduction
from stedc.kernels.tridiag.two_stage import chase
from stedc.kernels.tridiag.two_stage import reduction as two_stage
from stedc.kernels.tuning import families, routes
from stedc.kernels.tuning.h100 import H100
from stedc.kernels.tuning.tuning import Tuning
from stedc.records import Array, Reduction
from stedc.stages import Fused, Stages, StockTree
from stedc.tree.options import DEFAULT_OPTIONS, Options


def tridiagonalize(a: Array, vectors: bool = True, *, tuning: Tuning) -> Reduction:
    batch, n, _ = a.shape
    route = two_stage if routes.takes_two_stages(batch, n, a.itemsize, tuning) else reduction
    return route.tridiagonalize(a, vectors, tuning)


def _for_current_card(stage: Callable[..., Any], *args: object, **kwargs: object) -> Any:
    return stage(*args, tuning=families.current(), **kwargs)


@lru_cache(maxsize=64)
def cuda_stages(tuning: Tuning | None = None, options: Options = DEFAULT_OPTIONS["cuda"]) -> Stages:
    """Without a tuning, each call takes that of the card it runs on."""

    def tuned(stage: Callable[..., Any], **more: object) -> Callable[..., Any]:
        if tuning is None:
            return partial(_for_current_card, stage, **more)
        return partial(stage, tuning=tuning, **more)

    return Stages(
        device="cuda",
        leaf_size=options.leaf_size,
        scale=tuned(scale.scale),
        tridiagonalize=tuned(tridiagonalize),
        scale_band=scale.scale_band,
        chase=tuned(chase.chase),
        tear=tear.tear,
        leaves=tuned(leaves.solve_leaves),
        order=order.order_poles,
        deflate=tuned(deflate.deflate, **options.of_deflate),
        secular=tuned(secular.solve_secular, **options.of_secular),
        weights=tuned(weights.recompute_weights),
        combine=tuned(combine.combine),
        vectors=tuned(vectors.merge_vectors),
        select=tuned(select.select_vectors),
        finish=finish.finish,
        sort_rows=tuned(sort.sort_rows),
        restore_rows=sort.restore_rows,
        equilibrate=tuned(equilibrate.equilibrate),
        scale_sides=tuned(equilibrate.scale_sides),
        scale_rows=equilibrate.scale_rows,
        cholesky=tuned(cholesky.cholesky),
        standardize=pencil.standardize,
        recover=tuned(pencil.recover),
        finish_pencil=pencil.finish_pencil,
        truncate=canonical.truncate,
        project=canonical.project,
        expand=canonical.expand,
        fill_dropped=canonical.fill_dropped,
        shift_pencil=shifted.shift_pencil,
        invert=shifted.invert,
        check_hermitian=tuned(symmetry.check_hermitian),
        check_symmetry=tuned(symmetry.check_symmetry),
        reject=status.reject,
        solve_definite=tuned(linear.solve_definite),
        solve_factored=tuned(linear.solve_factored),
        tree=StockTree(pipeline.solve_tree),
    ).fusing(
        Fused(
            whole=tuned(solve.solve_whole, options=options),
            level=tuned(level.merge_in_blocks, options=options),
            ql_up_to=solve.ql_up_to(options, tuning or H100),  # no family changes it
            as_dense=solve.as_dense,
        ),
        replay=solve_replayed,
    )
