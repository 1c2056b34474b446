"""How long does a pencil take, beside cuSOLVER's quickest route and beside our own syevd?"""

from functools import partial

import stedc
from experiments.harness import cusolver
from experiments.harness.accuracy import require_accurate, worst_pencil_ratios, worst_ratios
from experiments.harness.pencils import definite
from experiments.harness.report import setting, speedup_cells
from experiments.harness.timing import median_ms
from stedc.reference import matrix, ratios

SHAPES = [
    *[(*x, "float64") for x in ((16384, 16), (1024, 64), (256, 256), (8, 2048))],
    *[(*x, "complex128") for x in ((256, 128), (64, 512))],
    *[(1, n, "float64") for n in (512, 2048, 8192)],
]
HEADER = "| batch × n | ms | cuSOLVER | speed-up | `syevd` | × `syevd` | factored | × `syevd` |"


def line(batch: int, n: int, dtype: str) -> str:
    a, b = matrix("gaussian", n, batch=batch, dtype=dtype, device="cuda"), definite(batch, n, dtype)
    peers = {name: median_ms(route(a, b)) for name, route in cusolver.pencil_peers(a).items()}

    def checked_ms(second: object) -> float:
        ms, solution = median_ms(partial(stedc.sygvd, a, second), 200)
        w, v, _ = solution.check()
        require_accurate(worst_pencil_ratios(a, b, w, v), (batch, n))
        for _, expected in peers.values():
            require_accurate(ratios.eigenvalue_error(w, expected) * n**0.5, (batch, n))
        return ms

    ms, factored = checked_ms(b), checked_ms(stedc.factor(b))
    plain, solution = median_ms(partial(stedc.syevd, a), 200)
    require_accurate(worst_ratios(a, *solution.check()[:2]), (batch, n))
    peer = speedup_cells(ms, {name: x[0] for name, x in peers.items()})
    return (
        f"| {batch:,} × {n}, {dtype} | {ms:.3g} | {peer} | {plain:.3g} "
        f"| {ms / plain:.2f} | {factored:.3g} | {factored / plain:.2f} |"
    )


if __name__ == "__main__":
    print(setting(), "", HEADER, "|--:" * 8 + "|", sep="\n")
    for shape in SHAPES:
        print(line(*shape), flush=True)
