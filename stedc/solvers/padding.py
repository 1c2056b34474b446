"""The two steps around the solve of a padded batch, as operations, so that both are replayed.

Their first operand is a table of addresses, through which they read the matrices and write the
results. They run on the GPU only.
"""

from typing import Any

from stedc.kernels.padding import batch
from stedc.operation import Operand, Operation, Spec
from stedc.solvers.dense import INFO


def _padded(options: batch.Batch, _: Spec) -> batch.Padded:
    n, exponent = options.order, Spec((), "int32") if options.subset else None
    return batch.Padded(Spec((n, n), options.dtype), Spec((n,), "int32"), exponent)


def _own(**ranks: int) -> tuple[Operand, ...]:
    return tuple(Operand(name, rank, "own", "packed") for name, rank in ranks.items())


def _pad(members: Any, options: batch.Batch, _stages: Any) -> batch.Padded:
    return batch.pad(members, options)


def _cut(*arguments: Any) -> batch.Cut:
    return batch.cut(*arguments[:-1])  # which needs no stages


PAD = Operation("pad", _own(members=1), batch.Batch, _padded, _pad)
CUT = Operation(
    "cut",
    _own(members=1, places=1, exponent=0, w=1, x=2, solved=0),
    batch.Batch,
    lambda *_: batch.Cut(INFO),
    _cut,
)
