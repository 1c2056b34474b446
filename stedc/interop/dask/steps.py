"""The parts of each device's two-stage reduction, which the tasks of a tiled solve call."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from stedc.constants import MAX_BANDWIDTH
from stedc.records import Array, Reduction, Unitary
from stedc.scaling.powers import times_power_of_two
from stedc.tridiag.reflectors import Reflectors
from stedc.tridiag.two_stage import band, chase, updates

BANDWIDTHS = {"cpu": 32, "cuda": MAX_BANDWIDTH}


class Steps(NamedTuple):
    blas: updates.Blas
    scale: Callable[[Array, int], Array]  # (x, k): x * 2**k, subnormals included
    factor_rows: Callable[[Array], tuple[Array, Array, Array]]  # a panel's (Vᴴ, T, tau)
    to_band: Callable[[Array, bool], tuple[Array, tuple | None]]  # the band, and (Vᴴ, tau, …)
    reflectors: Callable[[Array, Array], Unitary]  # (Vᴴ, tau)
    chase: Callable[..., tuple[Reduction, Array]]  # (band, sweeps=, vectors=)


def steps_of(device: str) -> Steps:
    if device == "cpu":
        return Steps(
            updates.NUMPY,
            times_power_of_two,
            band.factor_rows,
            _to_band,
            _reflectors,
            partial(chase.chase_sweeps, b=BANDWIDTHS[device]),
        )

    from stedc.kernels.scaling import scale
    from stedc.kernels.tridiag.two_stage.band import blas, factor_rows
    from stedc.kernels.tridiag.two_stage.chase import chase_sweeps
    from stedc.kernels.tridiag.two_stage.reduction import BandQ, dense_to_band
    from stedc.kernels.tuning import families

    tuning = families.current()
    return Steps(
        blas(tuning),
        scale.times_power_of_two,
        partial(factor_rows, tuning=tuning),
        partial(dense_to_band, tuning=tuning),
        lambda rows, tau: BandQ(rows, tau, tuning).start_factors()(),
        partial(chase_sweeps, tuning=tuning),
    )


def _to_band(a: Array, vectors: bool) -> tuple[Array, tuple | None]:
    reduced, q = band.reduce_to_band(a, BANDWIDTHS["cpu"], vectors)
    return reduced, (q.v.conj(), q.tau) if isinstance(q, Reflectors) else None


def _reflectors(rows: Array, tau: Array) -> Reflectors:
    return Reflectors(np.conj(rows), tau, BANDWIDTHS["cpu"])
