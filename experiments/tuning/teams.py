"""Times the teams of the resident reduction, for `Tuning.teams`."""

from dataclasses import replace
from functools import partial

import cupy

from experiments.harness.timing import device_ms
from experiments.tuning.knobs import DTYPES
from stedc.kernels.tridiag.one_stage.reduction import reduce_link
from stedc.kernels.tridiag.one_stage.work import new_reduction_work
from stedc.kernels.tuning.chains import Link, fitting_teams, teams_at_once
from stedc.kernels.tuning.layouts import AnyTeam, ColumnTimes
from stedc.kernels.tuning.tuning import Tuning
from stedc.reference import matrix


def with_timed_teams(tuning: Tuning) -> Tuning:
    """Those that do not fit the card are left out."""
    teams = {}
    for itemsize, dtype in DTYPES.items():
        fitting = dict.fromkeys(team for team, _ in fitting_teams(itemsize, tuning))
        teams[itemsize] = {team: time_team(team, dtype, tuning) for team in fitting}
    return replace(tuning, teams=teams)


def time_team(team: AnyTeam, dtype: str, tuning: Tuning) -> ColumnTimes:
    clustered, quarter = 1 < team.blocks <= tuning.device.largest_cluster, team.width // 4
    batch = teams_at_once(team, clustered, tuning)
    given = matrix("uniform", team.width, dtype=dtype, device="cuda") / 2
    work = new_reduction_work(cupy.empty((batch, team.width, team.width), dtype))

    def microseconds(matrices: int, steps: int) -> float:
        part, link = work._replace(a=work.a[:matrices]), Link(team, clustered, steps)
        reduce = partial(reduce_link, part, 0, link, False, tuning)
        return 1000 * device_ms(reduce, partial(cupy.copyto, part.a, given))

    def column(matrices: int, first: int, last: int) -> float:
        return (microseconds(matrices, last) - microseconds(matrices, first)) / (last - first)

    alone, crowded = column(1, 1, quarter), column(batch, 1, quarter)
    late = column(batch, quarter, 2 * quarter) / crowded
    return ColumnTimes(*(round(x, 2) for x in (alone, crowded, late)))
