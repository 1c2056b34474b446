"""How far each matrix is from Hermitian: blocks share its rows, and then one thread judges it."""

import numpy as np

from stedc.constants import NOT_FINITE
from stedc.gpu.operations import Kernel, ceil_div
from stedc.kernels.common.views import strided
from stedc.kernels.launch import queue
from stedc.kernels.scaling.mirror import mirror_tiles, parts_in_steps, parts_per_matrix
from stedc.kernels.scaling.status import StatusRule, set_status
from stedc.kernels.shapes import Passes
from stedc.kernels.tuning.tuning import Tuning
from stedc.records import Array
from stedc.status import Result

FILE = "scaling/symmetry.cu"


def check_symmetry(a: Array, atol: float, rtol: float, *, tuning: Tuning) -> Array:
    batch, n, _ = a.shape
    parts = parts_per_matrix(batch, n, tuning)
    found, info = queue.empty((batch, parts, 2), np.float64), queue.empty(batch, np.int32)
    kernel = Kernel(FILE, "find_asymmetry", (a.dtype,))
    queue.launch(kernel, batch * parts, Passes.THREADS, strided(a), n, parts, found)
    kernel = Kernel(FILE, "judge_symmetry", (found.dtype,))
    arguments = found, batch, parts, float(atol), float(rtol), info
    queue.launch(kernel, ceil_div(batch, Passes.THREADS), Passes.THREADS, *arguments)
    return info


def check_hermitian(a: Array, eps: float, *, tuning: Tuning) -> Array:
    batch, n, _ = a.shape
    parts, info = parts_in_steps(batch, n, tuning), queue.empty(batch, np.int32)
    roots, findings = queue.empty((batch, n), np.float64), queue.empty((batch, n), np.int32)
    doubtful = queue.zeros(batch, np.int32) if n > 2 * Passes.TILE else None
    if doubtful is not None:
        kernel, arguments = Kernel(FILE, "screen_hermitian", (a.dtype,)), (n, float(eps), doubtful)
        queue.launch(kernel, mirror_tiles(batch, n), Passes.THREADS, strided(a), *arguments)
    kernel = Kernel(FILE, "check_hermitian", (a.dtype,))
    for step in range(1 if parts == 1 else 3):
        given = strided(a), n, parts, step, float(eps), roots, findings, doubtful, info
        queue.launch(kernel, batch * parts, Passes.THREADS, *given)
    return info


def reject(result: Result, info: Array) -> Result:
    return set_status(
        result, StatusRule(result.info, only=NOT_FINITE), StatusRule(info), StatusRule(result.info)
    )
