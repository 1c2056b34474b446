"""Factor one panel of the reduction to band form, a block to each run of its columns."""

import numpy as np

from stedc.kernels.launch import queue
from stedc.kernels.launch.operations import Kernel, ceil_div
from stedc.kernels.launch.source import constants
from stedc.kernels.tuning.tuning import Tuning
from stedc.records import Array

FILE = "tridiag/two_stage/factor.cu"
CUDA = constants(FILE)


def new_mailboxes(batch: int, dtype: np.dtype) -> Array:
    """They serve all panels of a matrix: each but the last takes an even number of rounds."""
    return queue.zeros((batch, CUDA.MAILBOX_ENTRIES), dtype)


def factor_panel(
    panel: Array, v: Array, v_again: Array, gram: Array, tau: Array, mail: Array, tuning: Tuning
) -> None:
    """The first three are (batch, MAX_BANDWIDTH, columns), with one row stride."""
    columns, itemsize, device = panel.shape[2], panel.itemsize, tuning.device
    run = max(
        tuning.band_panel_columns,
        32 * ceil_div(columns, 32 * min(CUDA.MOST_BLOCKS, device.multiprocessors)),
    )
    on_chip = CUDA.shared_entries(run) * itemsize <= device.shared_bytes
    queue.launch(
        Kernel(FILE, "factor_panel", (panel.dtype,), cooperative=True),
        ceil_div(columns, run),
        CUDA.THREADS,
        *(len(panel), panel, *(x // itemsize for x in panel.strides[:2]), columns, run, on_chip),
        *(v, v_again, v.strides[0] // itemsize, gram, tau, tau.strides[0] // itemsize, mail),
        shared=CUDA.shared_entries(on_chip * run) * itemsize,
    )
