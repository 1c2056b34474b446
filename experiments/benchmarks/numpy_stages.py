"""How far are the NumPy stages from LAPACK on the CPU?"""

from functools import partial
from timeit import repeat

import numpy as np
import scipy.linalg

import stedc
from stedc.reference import matrix, ratios

CASES = [
    (None, 2000, "scipy.linalg.eigh, evd", partial(scipy.linalg.eigh, driver="evd")),
    (10_000, 8, "numpy.linalg.eigh", np.linalg.eigh),
]

if __name__ == "__main__":
    print("| batch × n | s | LAPACK | s | times as long | residual |\n|--:|--:|---|--:|--:|--:|")
    for batch, n, name, lapack in CASES:
        a = matrix("gaussian", n, batch=batch)
        ours, theirs = (
            min(repeat(partial(f, a), number=1, repeat=3)) for f in (stedc.syevd, lapack)
        )
        residual = ratios.residual(a, *stedc.linalg.eigh(a)).max()
        cells = f"{ours:.2f} | {name} | {theirs:.2f} | {ours / theirs:.1f} | {residual:.2f}"
        print(f"| {batch or 1} × {n} | {cells} |")
