"""How long does a float64 pencil take, beside cuSOLVER's sygvd and beside our own syevd?"""

from functools import partial

import stedc
from experiments.harness import cusolver
from experiments.harness.accuracy import require_accurate, worst_pencil_ratios, worst_ratios
from experiments.harness.pencils import definite
from experiments.harness.report import setting
from experiments.harness.timing import median_ms
from stedc.reference import matrix, ratios

SHAPES = [(1024, 64), (1, 512), (1, 2048), (1, 4096), (1, 8192)]
HEADER = "| batch × n | ms | cuSOLVER | speed-up | `syevd` | × `syevd` | factored | × `syevd` |"


def line(batch: int, n: int) -> str:
    a, b = matrix("gaussian", n, batch=batch, device="cuda"), definite(batch, n)
    peer, expected = median_ms(cusolver.pencils_one_by_one(a, b))

    def checked_ms(second: object) -> float:
        ms, solution = median_ms(partial(stedc.sygvd, a, second), 200)
        w, v, _ = solution.check()
        require_accurate(worst_pencil_ratios(a, b, w, v), (batch, n))
        require_accurate(ratios.eigenvalue_error(w, expected) * n**0.5, (batch, n))
        return ms

    ms, factored = checked_ms(b), checked_ms(stedc.factor(b))
    plain, solution = median_ms(partial(stedc.syevd, a), 200)
    require_accurate(worst_ratios(a, *solution.check()[:2]), (batch, n))
    return (
        f"| {batch:,} × {n} | {ms:.3g} | {peer:.3g} | **{peer / ms:.1f}** | {plain:.3g} "
        f"| {ms / plain:.2f} | {factored:.3g} | {factored / plain:.2f} |"
    )


if __name__ == "__main__":
    print(setting(), "", HEADER, "|--:" * 8 + "|", sep="\n")
    for shape in SHAPES:
        print(line(*shape), flush=True)
