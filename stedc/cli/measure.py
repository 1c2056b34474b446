"""One timed solve, with its error ratios."""

from time import perf_counter
from typing import NamedTuple

import numpy as np

from stedc.arrays import move, namespace
from stedc.cli.devices import Backend
from stedc.cli.problems import Dense, Input, Pencil, Tridiagonal
from stedc.records import Array
from stedc.reference import ratios


class Outcome(NamedTuple):
    w: np.ndarray  # (..., n)
    v: np.ndarray  # (..., n, n)
    device: Backend
    seconds: float
    residual: float  # the worst of the batch
    orthogonality: float  # likewise


def measure(problem: Input, device: Backend) -> Outcome:
    """Solve on `device`. The time leaves out transfers, compilation and the ratios."""
    problem = problem.to(device.kind)
    if device.kind == "cuda":
        problem.solve(device.kind)  # the kernels needed depend on the shape, so warm up on this one
    device.synchronize()
    start = perf_counter()
    solution = problem.solve(device.kind)
    device.synchronize()
    seconds = perf_counter() - start

    w, v, _ = solution.check()
    residual, orthogonality = (float(ratio.max()) for ratio in _ratios(problem, w, v))
    return Outcome(move(w, "cpu"), move(v, "cpu"), device, seconds, residual, orthogonality)


def _ratios(problem: Input, w: Array, v: Array) -> tuple[Array, Array]:
    match problem:
        case Dense(a):
            return ratios.residual(a, w, v), ratios.orthogonality(v)
        case Tridiagonal(d, e):
            return ratios.tridiagonal_residual(d, e, w, v), ratios.orthogonality(v)
        case Pencil(a, b):
            return ratios.pencil_residual(a, b, w, v), _b_orthogonality(b, v)


@np.errstate(all="ignore")
def _b_orthogonality(b: Array, v: Array) -> Array:
    """‖Vᴴ B V - I‖ / (n eps)."""
    n, wide = v.shape[-1], ratios.widen(v)
    gram = wide.conj().swapaxes(-1, -2) @ (ratios.widen(b) @ wide)
    return ratios.norm(gram - namespace(v).eye(n)) / (n * float(np.finfo(v.dtype).eps))
