"""How much faster than cuSOLVER's sygvd is a generalised problem in float64?"""

from functools import partial

import cupy
import numpy as np

import stedc
from experiments.harness import cusolver
from experiments.harness.report import setting
from experiments.harness.timing import median_ms
from stedc.reference import matrix, ratios

SHAPES = [(1024, 64), (1, 512), (1, 4096)]


def line(batch: int, n: int) -> str:
    a, g = (matrix("gaussian", n, batch=batch, seed=seed, device="cuda") for seed in (0, 1))
    b = g @ g / n + cupy.eye(n)
    b = (b + b.swapaxes(1, 2)) / 2
    ms, solution = median_ms(partial(stedc.sygvd, a, b))
    peer_ms, expected = median_ms(cusolver.pencils_one_by_one(a, b))
    w, v, _ = solution.check()
    residual = float(ratios.pencil_residual(a, b, w, v).max())
    eigenvalue_error = float(ratios.eigenvalue_error(w, expected).max() * np.sqrt(n))
    # With B = L Lᵀ, the columns of Lᵀ V are orthonormal. A V of zeros has no residual either.
    orthogonality = float(ratios.orthogonality(cupy.linalg.cholesky(b).swapaxes(1, 2) @ v).max())
    if not max(errors := (residual, orthogonality, eigenvalue_error)) <= ratios.LIMIT:
        raise ArithmeticError(f"{batch} × {n}: the error ratios are {errors}")
    cells = f"{ms:.4g} | {peer_ms:.4g} | {peer_ms / ms:.2f} | {residual:.2f} {eigenvalue_error:.2f}"
    return f"| {batch} × {n} | {cells} |"


if __name__ == "__main__":
    print(setting(), "| batch × n | ms | cuSOLVER ms | speed-up | errors |", sep="\n\n")
    print("|--:|--:|--:|--:|---|", *(line(*shape) for shape in SHAPES), sep="\n")
