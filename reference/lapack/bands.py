"""LAPACK's counterparts of the two halves of a two-stage reduction, as in `lapack`.

`chase` fits the field of `Stages`.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import get_lapack_funcs

from stedc.records import Array, Banded, Reduction
from stedc.reference.lapack.dense import BLOCK
from stedc.reference.lapack.fortran import call
from stedc.tridiag.two_stage.band import band_of


class Explicit(NamedTuple):
    q: Array  # (batch, n, n)

    def apply(self, z: Array) -> Array:
        return self.q @ z


def reduce_to_band(a: Array, b: int, vectors: bool = True) -> Banded:
    """geqrf on each panel of a (batch, n, n), then ormqr or unmqr from both sides."""
    batch, n, _ = a.shape
    a, q = a.copy(), np.tile(np.eye(n, dtype=a.dtype), (batch, 1, 1))
    geqrf, ormqr = get_lapack_funcs(("geqrf", "ormqr"), (a,))
    adjoint, work = "C" if a.dtype.kind == "c" else "T", BLOCK * (n + 2 * BLOCK)
    for one, its_q in zip(a, q, strict=True):
        for start in range(0, n - b, b):
            panel, trailing = one[start + b :, start : start + b], one[start + b :, start + b :]
            packed, tau, *_ = geqrf(panel)
            panel[:], reflectors = np.triu(packed), packed[:, : len(tau)]
            trailing[:] = ormqr("L", adjoint, reflectors, tau, trailing, work)[0]
            for columns in trailing, its_q[:, start + b :]:
                columns[:] = ormqr("R", "N", reflectors, tau, columns, work)[0]
    return Banded(band_of(a, b), Explicit(q) if vectors else None)


def chase(band: Array, vectors: bool = True) -> Reduction:
    """sbtrd or hbtrd, whose lower storage in Fortran order is the solver's band."""
    (batch, n, width), dtype = band.shape, band.dtype
    name = "hbtrd" if dtype.kind == "c" else "sbtrd"
    band, columns, work = band.copy(), np.empty((batch, n, n), dtype), np.empty(n, dtype)
    d, e = np.empty((2, batch, n), band.real.dtype)
    for i in range(batch):
        problem = b"L", n, width - 1, band[i], width, d[i], e[i]
        call(name, dtype, b"V" if vectors else b"N", *problem, columns[i], n, work)
    return Reduction(d, e[:, :-1].copy(), Explicit(columns.mT) if vectors else None)
