"""The CUDA set of stages."""

from functools import lru_cache, partial
from importlib import import_module
from inspect import signature
from typing import Any

from stedc import stage_table
from stedc.kernels.common.views import as_result
from stedc.kernels.definite import fused
from stedc.kernels.launch.batching import solve_replayed
from stedc.kernels.launch.pausing import begin_replayed
from stedc.kernels.scaling import prepare, sort
from stedc.kernels.small import climb, solve, svd
from stedc.kernels.sturm import bisect, twisted
from stedc.kernels.tree import level
from stedc.kernels.tree_last import solve_tree_last
from stedc.kernels.tridiag import qr
from stedc.kernels.tridiag.one_stage import bidiagonal, reduction
from stedc.kernels.tridiag.two_stage import bidiagonal as by_band
from stedc.kernels.tridiag.two_stage import reduction as two_stage
from stedc.kernels.tuning import chains, families, routes
from stedc.kernels.tuning.h100 import H100
from stedc.kernels.tuning.tuning import Tuning
from stedc.records import Array, Bidiagonal, Reduction
from stedc.stages import Fused, Stages, Sturm, Thresholds
from stedc.stages.contracts import Stage
from stedc.tree.options import DEFAULT_OPTIONS, Options


def tridiagonalize(
    a: Array, vectors: bool = True, *, tuning: Tuning, bandwidth: int | None = None
) -> Reduction:
    batch, n, _ = a.shape
    in_two = routes.takes_two_stages(batch, n, a.itemsize, tuning, bandwidth)
    return (two_stage if in_two else reduction).tridiagonalize(a, vectors, tuning)


def bidiagonalize(
    a: Array, vectors: bool = True, *, tuning: Tuning, bandwidth: int | None = None
) -> Bidiagonal:
    """A bandwidth of 1 forces one stage only where the card holds the matrix."""
    batch, n, _ = a.shape
    if bandwidth is None:
        in_two = routes.svd_takes_two_stages(batch, n, a.itemsize, tuning)
    else:
        in_two = n > bandwidth > 1 or n > chains.largest_bidiagonal(a.itemsize, tuning)
    if in_two:
        return by_band.bidiagonalize(a, vectors, tuning)
    return bidiagonal.bidiagonalize(a, vectors, tuning)


def _twin(function: Stage) -> Stage:
    module = function.__module__.replace("stedc.", "stedc.kernels.", 1)
    return getattr(import_module(module), function.__name__)


def _for_current_card(stage: Stage, *args: object, **kwargs: object) -> Any:
    return stage(*args, tuning=families.current(), **kwargs)


@lru_cache(maxsize=64)
def cuda_stages(tuning: Tuning | None = None, options: Options = DEFAULT_OPTIONS["cuda"]) -> Stages:
    """Without a tuning, each call takes that of the card it runs on."""

    def tuned(stage: Stage, **more: object) -> Stage:
        if tuning is None:
            return partial(_for_current_card, stage, **more)
        return partial(stage, tuning=tuning, **more)

    twins = {name: _twin(function) for name, function in stage_table.NUMPY.items()}
    twins["tridiagonalize"] = partial(tridiagonalize, bandwidth=options.bandwidth)
    twins["bidiagonalize"] = partial(bidiagonalize, bandwidth=options.bandwidth)
    twins |= {name: tuned(x) for name, x in twins.items() if "tuning" in signature(x).parameters}
    sturm = Sturm(
        bisect.count_up_to, tuned(bisect.bisect), twisted.twisted_vectors, twisted.mend_tails
    )
    return stage_table.assemble("cuda", twins, options).fusing(
        Fused(
            whole=tuned(solve.solve_whole, options=options),
            whole_svd=tuned(svd.whole_svd, options=options),
            scale_and_factor=tuned(qr.scale_and_factor),
            as_result=as_result,
            scale_and_sort=tuned(prepare.scale_and_sort, bandwidth=options.bandwidth),
            restore_and_orient=sort.restore_and_orient,
            after_reduction=tuned(climb.climb_and_transform, options=options),
            level=tuned(level.merge_in_blocks, options=options),
            arrow_level=tuned(level.merge_in_blocks, options=options, is_arrow=True),
            tree_last=tuned(solve_tree_last, bandwidth=options.bandwidth),
            ql_up_to=solve.ql_up_to(options, tuning or H100),  # no family changes it
            as_dense=solve.as_dense,
            standardize=tuned(fused.standardize),
            recover=tuned(fused.recover),
            standardize_factored=tuned(fused.standardize_factored),
            sturm=sturm if options == DEFAULT_OPTIONS["cuda"] else None,
            pausing=begin_replayed,
            thresholds=Thresholds._make(getattr(tuning or H100, x) for x in Thresholds._fields),
        ),
        replay=solve_replayed,
    )
