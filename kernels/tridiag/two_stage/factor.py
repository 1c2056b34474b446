"""Factor one panel of the reduction to band form, a block to each run of its columns."""

import numpy as np

from stedc.constants import MAX_BANDWIDTH
from stedc.gpu.operations import Kernel, ceil_div
from stedc.kernels.launch import queue
from stedc.kernels.shapes import BandPanel
from stedc.kernels.tuning import routes
from stedc.kernels.tuning.tuning import Tuning
from stedc.records import Array

FILE = "tridiag/two_stage/factor.cu"


def new_mailboxes(batch: int, dtype: np.dtype) -> Array:
    """They serve all panels of a matrix: each but the last takes an even number of rounds."""
    return queue.zeros((batch, BandPanel.MAILBOXES * max(8, dtype.itemsize)), np.uint8)


def factor_panel(
    panel: Array, tau: Array, mail: Array, tuning: Tuning, v: Array, v_again: Array
) -> Array:
    """Factor the panel in place, fill tau and both copies of Vᴴ, and return T.

    The panel and the copies are (batch, MAX_BANDWIDTH, columns), with one row stride.
    """
    (batch, _, columns), itemsize, device = panel.shape, panel.itemsize, tuning.device
    t = queue.empty((batch, MAX_BANDWIDTH, MAX_BANDWIDTH), panel.dtype)
    run = routes.panel_run(batch, columns, itemsize, tuning)
    blocks = min(ceil_div(columns, run), BandPanel.MOST_BLOCKS, device.multiprocessors)
    own = run // BandPanel.SIDE
    layout = panel.dtype, own, columns > min(blocks, 4 * own) * run
    kernel = Kernel(FILE, "factor_panel", layout, cooperative=blocks > 1)
    strides = [x.strides[0] // itemsize for x in (panel, v, tau)]
    sizes = panel.strides[1] // itemsize, columns, *strides
    for some in routes.waves(batch, blocks, device.multiprocessors):
        panels = *(x[some] for x in (panel, v, v_again, t, tau)), *sizes
        queue.launch(
            kernel, len(mail[some]) * blocks, BandPanel.THREADS, panels, blocks, mail[some]
        )
    return t
