"""Reduce columns of matrices whose lower triangles stay in registers, a team of blocks to each.

Teams that are not clusters must all be resident, so as many run as fit, and share out the batch.
"""

import numpy as np

from stedc.gpu.operations import Kernel
from stedc.kernels.launch import queue
from stedc.kernels.tridiag.one_stage.work import ReductionWork
from stedc.kernels.tuning.layouts import TriangleTeam
from stedc.kernels.tuning.tuning import Tuning

FILE = "tridiag/one_stage/triangle.cu"


def reduce_columns(
    work: ReductionWork,
    start: int,
    steps: int,
    team: TriangleTeam,
    clustered: bool,
    both_triangles: bool,
    tuning: Tuning,
) -> None:
    """Reduce `steps` columns from `start` on. The rest is left in one triangle, or in both."""
    assert 2 * steps <= team.width
    batch, dtype, blocks = len(work.a), work.a.dtype, team.blocks
    shared, columns = team.shared_bytes(dtype.itemsize), (start, steps, both_triangles)
    parameters = dtype, *team, shared
    if blocks == 1 or clustered:
        name = "reduce_triangle_in_block" if blocks == 1 else "reduce_triangle_in_cluster"
        kernel = Kernel(FILE, name, parameters, cluster=blocks)
        queue.launch(kernel, batch * blocks, team.threads, work, columns, shared=shared)
        return
    teams = min(batch, tuning.device.multiprocessors * team.sharing // blocks)
    size = team.mailbox_bytes(dtype.itemsize)
    mailboxes = queue.zeros((teams, size), np.uint8)
    kernel = Kernel(
        FILE, "reduce_triangle_in_grid", (*parameters, size), cooperative=True, sharing=team.sharing
    )
    queue.launch(
        kernel, teams * blocks, team.threads, work, columns, batch, mailboxes, shared=shared
    )
