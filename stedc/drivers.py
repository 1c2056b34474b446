"""The drivers: any batch shape, on any device, with a status per matrix."""

from collections.abc import Callable, Hashable
from math import prod

import numpy as np

from stedc import pipeline
from stedc.arrays import as_floating, device_of, move, namespace
from stedc.records import Array
from stedc.stages import Stages
from stedc.status import Solution
from stedc.stock import stock_stages


def syevd(
    a: Array,
    *,
    lower: bool = True,
    vectors: bool = True,
    stages: Stages | None = None,
    device: str | None = None,
) -> Solution:
    """Eigenvalues and eigenvectors of real symmetric or complex Hermitian matrices.

    Args:
        a: (..., n, n), a NumPy or CuPy array of any strides. It is not changed.
        lower: read the lower triangle; otherwise the upper. The other is never read.
        vectors: whether to compute `v`; otherwise it is None.
        stages: the stages to run, in place of the stock ones of the device.
        device: "cpu" or "cuda"; by default, where `a` lives.

    Returns:
        `w` (..., n), `v` (..., n, n) and `info` (...), where `a` lives. With a CuPy array the call
        does not wait for the GPU. A bad matrix raises nothing until `check()` is called.
    """
    a = as_floating(a)
    if a.ndim < 2 or a.shape[-1] != a.shape[-2]:
        raise np.linalg.LinAlgError(f"expected square matrices (..., n, n), got shape {a.shape}")
    n = a.shape[-1]
    chosen = _choose_stages(a, stages, device)

    def solve() -> Solution:
        flat = move(a, chosen.device).reshape(-1, n, n)
        return _run(pipeline.solve_dense, [flat], bool(lower), bool(vectors), stages=chosen)

    return _deliver(solve, a, a.shape[:-1], vectors)


def stevd(
    d: Array,
    e: Array,
    *,
    vectors: bool = True,
    stages: Stages | None = None,
    device: str | None = None,
) -> Solution:
    """`syevd` for real tridiagonal matrices: diagonals d (..., n) and e (..., n - 1)."""
    d, e = as_floating(d), as_floating(move(e, device_of(d)))
    if "c" in (d.dtype.kind, e.dtype.kind):
        raise TypeError("d and e must be real")
    if d.ndim == 0 or e.ndim == 0:
        raise ValueError("d and e must have at least one dimension")
    n = d.shape[-1]
    if e.shape[-1] != max(n - 1, 0):
        raise ValueError(f"d ({n}) must have one more element than e ({e.shape[-1]})")
    batch = np.broadcast_shapes(d.shape[:-1], e.shape[:-1])
    d = d.astype(np.promote_types(d.dtype, e.dtype), copy=False)
    chosen = _choose_stages(d, stages, device)

    def flatten(x: Array) -> Array:
        x = move(x, chosen.device)
        whole = namespace(x).broadcast_to(x, (*batch, x.shape[-1]))
        return whole.astype(d.dtype, order="C", copy=False).reshape(prod(batch), x.shape[-1])

    def solve() -> Solution:
        return _run(
            pipeline.solve_tridiagonal, [flatten(d), flatten(e)], bool(vectors), stages=chosen
        )

    return _deliver(solve, d, (*batch, n), vectors)


def _choose_stages(x: Array, stages: Stages | None, device: str | None) -> Stages:
    if device not in (None, "cpu", "cuda"):
        raise ValueError(f'device must be "cpu", "cuda" or None, got {device!r}')
    if stages is None:
        return stock_stages(device or device_of(x))
    if device not in (None, stages.device):
        raise ValueError(f"device is {device!r}, but these stages run on {stages.device!r}")
    return stages


def _run(
    solve: Callable[..., Solution], inputs: list[Array], *options: Hashable, stages: Stages
) -> Solution:
    """The stock CUDA stages are recorded and replayed. Any others may need to see real arrays."""
    if stages.device == "cuda" and stages is stock_stages("cuda"):
        from stedc.kernels.pieces import solve_recorded

        return solve_recorded(solve, inputs, *options, stages)
    return solve(*inputs, *options, stages)


def _deliver(
    solve: Callable[[], Solution], like: Array, shape: tuple[int, ...], vectors: bool
) -> Solution:
    """The flat result of `solve`, with `shape` for its eigenvalues, where `like` lives."""
    xp = namespace(like)
    if prod(shape) == 0:
        w, v = xp.empty(0, like.dtype.char.lower()), xp.empty(0, like.dtype)
        info = xp.zeros(shape[:-1], np.int32)
    elif xp is np:
        w, v, info = (move(x, "cpu") for x in solve())
    else:
        with like.device:
            w, v, info = (move(x, "cuda") for x in solve())
    v = v.reshape(*shape, shape[-1]) if vectors else None
    return Solution(w.reshape(shape), v, info.reshape(shape[:-1]))
