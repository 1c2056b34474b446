"""The two whole sets of stages."""

from dataclasses import replace
from functools import cache, partial
from math import inf
from numbers import Integral, Real
from typing import Any

from stedc import definite, pencil, scaling, symmetry
from stedc.stages import Stages
from stedc.tree import combine, deflate, leaves, order, secular, select, tear, vectors, weights
from stedc.tridiag import chase, reduction

LARGEST_CUDA_LEAF = 32
_LARGEST_INT32 = 2**31 - 1


def stock_stages(
    device: str = "cpu",
    *,
    leaf_size: int | None = None,
    deflation_tolerance: float | None = None,
    max_iterations: int | None = None,
) -> Stages:
    """The NumPy stages for "cpu", or the CUDA stages for "cuda".

    Args:
        leaf_size: the most rows of a leaf: at least 2, and on the GPU at most 32. By default 8 on
            the CPU and 16 on the GPU.
        deflation_tolerance: what deflation may neglect, in eps of a merge's norm; 4 by default.
        max_iterations: for each secular root, before its matrix fails; 160 by default.

    Without options, this is the set that an ordinary call runs. With any, no kernels are fused.
    """
    if leaf_size is None and deflation_tolerance is None and max_iterations is None:
        return _whole_set(device)
    stock = _whole_set(device)
    changes: dict[str, Any] = {}
    if leaf_size is not None:
        largest = LARGEST_CUDA_LEAF if device == "cuda" else _LARGEST_INT32
        changes["leaf_size"] = _integer("leaf_size", leaf_size, 2, largest)
    if deflation_tolerance is not None:
        changes["deflate"] = _bind(stock.deflate, tolerance=_tolerance(deflation_tolerance))
    if max_iterations is not None:
        cap = _integer("max_iterations", max_iterations, 1, _LARGEST_INT32)
        changes["secular"] = _bind(stock.secular, max_iterations=cap)
    return replace(stock, trusted=None, **changes)


def _bind(stage: Any, **options: float) -> Any:
    """The fields of `Stages` do not declare the options that the stock functions take."""
    return partial(stage, **options)


def _integer(name: str, value: object, low: int, high: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise ValueError(f"{name} must be an integer from {low} to {high}, got {value!r}")
    return int(value)


def _tolerance(value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) < inf:
        raise ValueError(f"deflation_tolerance must be finite and not negative, got {value!r}")
    return float(value)


@cache
def _whole_set(device: str) -> Stages:
    if device not in ("cpu", "cuda"):
        raise ValueError(f'device must be "cpu" or "cuda", got {device!r}')
    if device == "cuda":
        from stedc.kernels.stages import cuda_stages

        return cuda_stages()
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
