"""Reduce a panel of columns, and apply its update by a GEMM.

The launch has a block for each multiprocessor, shared out among the matrices in teams.
"""

import numpy as np

from stedc.gpu.operations import Kernel, ceil_div
from stedc.kernels.launch import queue
from stedc.kernels.shapes import Panel, Passes
from stedc.kernels.tridiag.one_stage.work import ReductionWork
from stedc.kernels.tuning.tuning import Tuning

FILE = "tridiag/one_stage/panel.cu"
PANEL = Panel.PANEL


def reduce_panel(work: ReductionWork, start: int, tuning: Tuning) -> None:
    """Reduce PANEL columns from `start` on, where more than PANEL are left."""
    batch, n, _ = work.a.shape
    dtype, size = work.a.dtype, n - start
    tiles, multiprocessors = ceil_div(size, Passes.TILE), tuning.device.multiprocessors
    teams = ceil_div(batch, ceil_div(batch, multiprocessors))
    blocks = multiprocessors // teams
    panels = queue.empty((batch, 3 * PANEL, size), dtype)
    scratch = (
        queue.empty((teams, 2, size), dtype),
        queue.empty((teams, tiles, size), dtype),
        queue.empty((teams, 2 * PANEL + 1), dtype),
        queue.empty((teams, blocks), work.d.dtype),
        queue.zeros((teams, Panel.COUNTER_STRIDE), np.uint32),
    )
    kernel = Kernel(FILE, "reduce_panel", (dtype,), cooperative=True)
    queue.launch(kernel, teams * blocks, Panel.THREADS, work, start, batch, blocks, panels, scratch)

    trailing = work.a[:, start + PANEL :, start + PANEL :]
    vw, wv = panels[:, : 2 * PANEL, PANEL:], panels[:, PANEL:, PANEL:]
    queue.gemm(vw, wv, trailing, "CN", -1, 1)
