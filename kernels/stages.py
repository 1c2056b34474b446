"""The CUDA set of stages."""

from stedc.kernels import routes, scaling, symmetry, verdicts, whole
from stedc.kernels.band import chase, storage, two_stage
from stedc.kernels.definite import cholesky, linear, pencil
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
from stedc.kernels.tridiag import reduction
from stedc.records import Array, Reduction
from stedc.stages import Fused, Stages


def tridiagonalize(a: Array, vectors: bool = True) -> Reduction:
    route = two_stage if routes.takes_two_stages(a.shape[1], a.itemsize) else reduction
    return route.tridiagonalize(a, vectors)


CUDA = Stages(
    device="cuda",
    leaf_size=16,
    scale=scaling.scale,
    tridiagonalize=tridiagonalize,
    scale_band=storage.scale_band,
    chase=chase.chase,
    tear=tear.tear,
    leaves=leaves.solve_leaves,
    order=order.order_poles,
    deflate=deflate.deflate,
    secular=secular.solve_secular,
    weights=weights.recompute_weights,
    combine=combine.combine,
    vectors=vectors.merge_vectors,
    select=select.select_vectors,
    finish=scaling.finish,
    cholesky=cholesky.cholesky,
    standardize=pencil.standardize,
    recover=pencil.recover,
    finish_pencil=pencil.finish_pencil,
    check_symmetry=symmetry.check_symmetry,
    reject=verdicts.reject,
    solve_definite=linear.solve_definite,
).fusing(Fused(whole=whole.solve_whole, level=level.merge_in_blocks))
