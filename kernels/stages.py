"""The CUDA set of stages."""

from stedc.kernels import scaling, whole
from stedc.kernels.tree import (
    combine,
    deflate,
    leaves,
    level,
    order,
    secular,
    tear,
    vectors,
    weights,
)
from stedc.kernels.tridiag import reduction
from stedc.stages import Fused, Stages

CUDA = Stages(
    device="cuda",
    leaf_size=16,
    scale=scaling.scale,
    tridiagonalize=reduction.tridiagonalize,
    scale_band=None,  # type: ignore[arg-type]
    chase=None,  # type: ignore[arg-type]
    tear=tear.tear,
    leaves=leaves.solve_leaves,
    order=order.order_poles,
    deflate=deflate.deflate,
    secular=secular.solve_secular,
    weights=weights.recompute_weights,
    combine=combine.combine,
    vectors=vectors.merge_vectors,
    select=None,  # type: ignore[arg-type]
    finish=scaling.finish,
).fusing(Fused(whole=whole.solve_whole, level=level.merge_in_blocks))
