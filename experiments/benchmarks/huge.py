"""Is a matrix of more than 2³¹ entries solved? This takes about 45 GB of device memory."""

import time

import cupy
import numpy as np

import stedc
from experiments.harness.report import setting
from stedc.records import Array
from stedc.reference import ratios

N, ROWS_AT_ONCE, PROBES = 46_400, 2048, 8
REFLECTIONS, RANK = 6, 2048

random = cupy.random.default_rng(0)


def planted(w: Array) -> Array:
    """Q diag(w) Qᵀ, for Q a product of reflections in random subspaces."""
    a = cupy.zeros((N, N), w.dtype)
    a.ravel()[:: N + 1] = w
    for _ in range(REFLECTIONS):
        u = cupy.linalg.qr(random.standard_normal((N, RANK)))[0].astype(w.dtype)
        au = a @ u
        y = 2 * (au - u @ (u.T @ au))
        for rows in _chunks():
            a[rows] -= u[rows] @ y.T + y[rows] @ u.T
    return a


def times(a: Array, x: Array) -> Array:
    """a x in double precision."""
    return cupy.concatenate([a[rows].astype(np.float64) @ x for rows in _chunks()])


def _longest_row(probed: Array) -> Array:
    """The largest root mean square over the probes, in n eps."""
    return cupy.sqrt((probed**2).mean(axis=1).max()) / (N * np.finfo(np.float32).eps)


def _chunks() -> list[slice]:
    return [slice(start, start + ROWS_AT_ONCE) for start in range(0, N, ROWS_AT_ONCE)]


if __name__ == "__main__":
    expected = cupy.linspace(-1, 1, N, dtype=np.float32)
    a = planted(expected)
    cupy.cuda.Device().synchronize()
    began = time.perf_counter()
    w, v, _ = stedc.syevd(a).check()
    seconds = time.perf_counter() - began

    x, eps = random.standard_normal((N, PROBES)), np.finfo(np.float32).eps
    vx, unit = times(v, x), N * eps * cupy.linalg.norm(x)
    # An error in a few columns vanishes in a norm of the whole. For Gaussian x, row j of Eᵀ x
    # estimates the length of column j of E.
    defect, vtx = times(v.T, vx) - x, times(v.T, x)
    errors = {
        "residual": cupy.linalg.norm(times(a, vx) - times(v, w[:, None] * x)) / unit,
        "orthogonality": cupy.linalg.norm(defect) / unit,
        "residual of the worst column": _longest_row(times(v.T, times(a, x)) - w[:, None] * vtx),
        "orthogonality of the worst column": _longest_row(defect),
        "eigenvalue error in √n eps": abs(w - expected).max() / (np.sqrt(N) * eps),
    }
    print(setting(), f"n = {N}, float32: {seconds:.1f} s", sep="\n")
    for name, error in errors.items():
        print(f"{name}: {float(error):.2g}")
    if not (all(error <= ratios.LIMIT for error in errors.values()) and (w[1:] >= w[:-1]).all()):
        raise ArithmeticError("the result is not accurate")
