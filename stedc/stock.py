"""The two whole sets of stages."""

from functools import cache

from stedc import definite, pencil, scaling, symmetry
from stedc.stages import Stages
from stedc.tree import combine, deflate, leaves, order, secular, select, tear, vectors, weights
from stedc.tridiag import chase, reduction


@cache
def stock_stages(device: str) -> Stages:
    """The NumPy stages for "cpu", or the CUDA stages for "cuda"."""
    if device == "cuda":
        from stedc.kernels.stages import CUDA

        return CUDA
    return Stages(
        device="cpu",
        leaf_size=8,
        scale=scaling.scale,
        tridiagonalize=reduction.tridiagonalize,
        scale_band=scaling.scale_band,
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
        cholesky=definite.cholesky,
        standardize=pencil.standardize,
        recover=pencil.recover,
        finish_pencil=pencil.finish_pencil,
        check_symmetry=symmetry.check_symmetry,
        reject=symmetry.reject,
        solve_definite=definite.solve_definite,
    )
