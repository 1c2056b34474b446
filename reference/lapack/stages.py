"""LAPACK's routines as stages of a run on either device."""

from dataclasses import replace
from typing import Any

from stedc.arrays import move
from stedc.records import Array, Reduction
from stedc.reference.lapack import bands, dense
from stedc.research.contracts import Applied, Checked
from stedc.research.swapping import Stage, on_host
from stedc.stages import Stages
from stedc.tridiag.reflectors import Reflectors

_ONE_LEAF = 2**31 - 1  # a leaf size at which no matrix is torn

_SWAPS: dict[str, dict[str, Any]] = {
    "tridiagonalize": {"tridiagonalize": on_host(dense.tridiagonalize)},
    "chase": {"chase": on_host(bands.chase)},
    "leaves": {"leaves": on_host(dense.solve_leaves)},
    "secular": {"secular": on_host(dense.solve_secular)},
    "tree": {"leaves": on_host(dense.solve_whole_leaves), "leaf_size": _ONE_LEAF},
}
NAMES = (*_SWAPS, "back_transform")


def with_lapack(stages: Stages, *names: str) -> Stages:
    """`stages` with LAPACK's routines, run on the host, in place of the named ones.

    The names are "tridiagonalize" (sytrd, with ormtr for its Q), "chase" (sbtrd), "leaves" (steqr),
    "secular" (laed4), "tree" (stedc) and "back_transform" (ormtr on the reflectors of the stock
    one-stage reduction).
    """
    if not names or not set(names) <= set(NAMES):
        raise ValueError(f"name one or more of LAPACK's stages {NAMES}, got {names}")
    changes = {key: x for name in _SWAPS if name in names for key, x in _SWAPS[name].items()}
    if "back_transform" in names and "tridiagonalize" not in names:
        changes["tridiagonalize"] = _with_ormtr(stages.tridiagonalize)
    return replace(stages, **changes)


def _with_ormtr(reduce: Stage) -> Stage:
    reduce = reduce.function if isinstance(reduce, Checked) else reduce

    def tridiagonalize(a: Array, vectors: bool) -> Reduction:
        d, e, q = reduce(a, vectors)
        if q is None:
            return Reduction(d, e, q)
        if isinstance(q, Reflectors) and q.offset == 1:
            v, tau = q.v, q.tau
        elif hasattr(q, "rows") and hasattr(q, "tau"):  # the kernels keep the conjugates
            v, tau = move(q.rows, "cpu").conj(), move(q.tau, "cpu")
        else:
            raise ValueError(
                "ormtr applies only the reflectors of the stock one-stage reduction: "
                'name "tridiagonalize" too'
            )
        return Reduction(d, e, Applied(on_host(dense.PackedReflectors(v, tau).apply)))

    return tridiagonalize
