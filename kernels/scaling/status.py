"""Set the status of each matrix from what several stages found, a block to a matrix."""

from typing import NamedTuple

import numpy as np

from stedc.arrays import real_dtype
from stedc.constants import NOT_FINITE
from stedc.gpu.operations import Kernel, ceil_div
from stedc.kernels.launch import queue
from stedc.kernels.shapes import Status
from stedc.records import Array
from stedc.status import Result

FILE = "scaling/status.cu"
THREADS, WARPS = 128, 4

Power = tuple[Array | None, int]  # 2 ** (exponents * halves / 2), as (exponents, halves)


class StatusRule(NamedTuple):
    """See status.cu."""

    found: Array | None
    only: int = 0
    code: int = 0


def rescale(x: Array, first: Power, second: Power = (None, 0)) -> Array:
    """Multiply contiguous x (batch, rows, columns) by both powers. Flags those not finite then."""
    batch, rows, columns = x.shape
    flags = queue.zeros(batch, np.int32)
    powers = ((per_matrix(exponents), halves) for exponents, halves in (first, second))
    kernel = Kernel(FILE, "rescale", (x.dtype,))
    blocks = ceil_div(batch * ceil_div(rows * columns, Status.RESCALED_RUN), WARPS)
    queue.launch(kernel, blocks, THREADS, x, batch, rows * columns, *powers, flags)
    return flags


def set_status(result: Result, *rules: StatusRule) -> Result:
    """Set `info` by the first rule that applies, and fill the failed matrices with NaN."""
    arrays: list[Array] = [x for x in result[:-1] if x is not None]
    real, batch = real_dtype(arrays[0].dtype), len(result.info)
    numbers = [(x, x.nbytes // real.itemsize // batch) for x in arrays] + [(None, 0)]
    ranked = (*rules, *[StatusRule(None)] * (Status.MOST_RULES - len(rules)))
    packed = tuple((per_matrix(found), only, code) for found, only, code in ranked)
    kernel = Kernel(FILE, "set_status", (real,))
    queue.launch(kernel, batch, THREADS, packed, *numbers[:2], result.info)
    return result


def reject_not_finite(result: Result, operands: list[Array]) -> Result:
    """Fail the matrices for which any of the contiguous operands holds NaN or infinity."""
    rows = (x.reshape(len(x), -1, x.shape[-1]) for x in operands if x.nbytes)
    rules = [StatusRule(rescale(x, (None, 0)), code=NOT_FINITE) for x in rows]
    return set_status(result, *rules, StatusRule(result.info))


def per_matrix(values: Array | None) -> tuple:
    """The struct PerMatrix."""
    return values, values is not None and len(values) > 1
