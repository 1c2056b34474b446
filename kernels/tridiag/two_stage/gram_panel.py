"""Factor a well-conditioned panel from its Gram matrix: see `tridiag/two_stage/gram_panel.py`."""

import numpy as np

from stedc.constants import MAX_BANDWIDTH
from stedc.gpu.operations import Kernel, ceil_div
from stedc.kernels.common.views import by_rows
from stedc.kernels.launch import queue
from stedc.kernels.shapes import BandPanel, Products
from stedc.kernels.tridiag.two_stage.panel import Panel
from stedc.kernels.tuning import panels
from stedc.kernels.tuning.tuning import Tuning
from stedc.tridiag.two_stage.gram_panel import most_growth

FILE = "tridiag/two_stage/gram_panel.cu"
B = MAX_BANDWIDTH


def factor_by_gram(panel: Panel, tuning: Tuning) -> None:
    """The panel's `is_done` will say for which matrices this has served."""
    (batch, _, columns), dtype = panel.entries.shape, panel.entries.dtype
    rows, argument = by_rows(panel.entries), panel.struct()
    length, wide = panels.gram_length(batch, columns, tuning), np.promote_types(dtype, np.float64)
    parts, blocks = ceil_div(columns, length), ceil_div(columns - B, 16 * Products.PRODUCT_WARPS)
    gram, x = (queue.empty((count, B, B), wide) for count in (batch * parts, batch))

    def launch(name: str, blocks: int, threads: int, *arguments: object) -> None:
        queue.launch(Kernel(FILE, name, (dtype,)), batch * blocks, threads, *arguments)

    launch("form_gram", 3 * parts, BandPanel.THREADS, rows, parts, length, gram)
    launch("eliminate_square", 1, BandPanel.THREADS, argument, gram, parts, most_growth(dtype), x)
    launch("form_reflectors", blocks, Products.PRODUCT_THREADS, argument, blocks, x)
