"""How long does `eigh_tridiagonal` take beside cuSOLVER, and what does deflation save it?

Uniform random d and e deflate almost wholly, and the matrix of Hermite's polynomials hardly at all.
"""

from dataclasses import replace
from functools import partial
from itertools import product

import cupy

import stedc
from experiments.harness import cusolver
from experiments.harness.accuracy import require_accurate, worst_ratios
from experiments.harness.report import setting, speedup_cells
from experiments.harness.timing import median_ms
from stedc.kernels.stages import cuda_stages
from stedc.kernels.tuning.forcing import ANY
from stedc.kernels.tuning.h100 import H100
from stedc.records import Array
from stedc.reference import ratios
from stedc.stages import Stages

WHOLE_PRODUCTS = cuda_stages(replace(H100, skipping_from=ANY))
HEADER = "| matrix | n | dtype | ms | cuSOLVER | speed-up | with whole products |"


def milliseconds(d: Array, e: Array, stages: Stages | None) -> float:
    ms, (w, v) = median_ms(partial(stedc.eigh_tridiagonal, d, e, stages=stages))
    t = cupy.diag(d) + cupy.diag(e, 1) + cupy.diag(e, -1)
    require_accurate(worst_ratios(t[None], w[None], v[None]), (len(d), d.dtype))
    return ms


def peer_ms(d: Array, e: Array) -> dict[str, float]:
    times, expected = {}, stedc.eigvalsh_tridiagonal(d, e)
    for name, route in cusolver.tridiagonal_peers().items():
        times[name], w = median_ms(route(d, e))
        require_accurate(ratios.eigenvalue_error(w, expected), name)
    return times


if __name__ == "__main__":
    print(setting(), "", HEADER, "|---|--:|---|--:|--:|--:|--:|", sep="\n")
    for dtype, n in product(("float64", "float32"), (1024, 4096, 16384)):
        random = cupy.random.default_rng(0).uniform(-1, 1, (2, n))
        hermite = cupy.stack([cupy.zeros(n), cupy.sqrt(cupy.arange(n))])
        for name, diagonals in ("random", random), ("Hermite", hermite):
            d, e = diagonals.astype(dtype)
            ours, whole = (milliseconds(d, e[1:], x) for x in (None, WHOLE_PRODUCTS))
            peer = speedup_cells(ours, peer_ms(d, e[1:]))
            print(f"| {name} | {n} | {dtype} | {ours:.3g} | {peer} | {whole:.3g} |", flush=True)
