"""One timed solve, with its error ratios."""

from time import perf_counter
from typing import NamedTuple

import numpy as np

from stedc.arrays import move
from stedc.cli.devices import Device
from stedc.cli.problems import Problem
from stedc.reference import ratios


class Outcome(NamedTuple):
    w: np.ndarray  # (..., n)
    v: np.ndarray  # (..., n, n)
    device: Device
    seconds: float
    residual: float  # the worst of the batch
    orthogonality: float  # likewise


def measure(problem: Problem, device: Device) -> Outcome:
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
    residual = float(problem.residual(w, v).max())
    orthogonality = float(ratios.orthogonality(v).max())
    return Outcome(move(w, "cpu"), move(v, "cpu"), device, seconds, residual, orthogonality)
