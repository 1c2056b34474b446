"""Turn one knob of a `Tuning` at a time, keep what is faster, and write the result as a module."""

from collections.abc import Callable, Iterable
from dataclasses import MISSING, fields, replace
from statistics import geometric_mean
from typing import Any

from experiments.tuning.knobs import Knob, Probe
from stedc.kernels.tuning.tuning import Tuning

GAIN = 0.97  # the most that a new value may take of the time, lest noise move the numbers
LOSS = 1.05  # and on any one probe


def descend(
    tuning: Tuning, knobs: Iterable[Knob], time: Callable[[Tuning, Probe], float]
) -> Tuning:
    for path, values, probes in knobs:
        before = [time(tuning, probe) for probe in probes]
        best, least, found = tuning, GAIN, []
        for value in values:
            trial = with_value(tuning, path, value)
            shares = [time(trial, probe) / ms for probe, ms in zip(probes, before, strict=True)]
            found.append(f"{value}: {(share := geometric_mean(shares)):.2f}")
            if share < least and max(shares) < LOSS:
                best, least = trial, share
        print(*path, "kept;" if best is tuning else "CHANGED;", ", ".join(found), flush=True)
        tuning = best
    return tuning


def with_value(whole: Any, path: tuple, value: Any) -> Any:
    if not path:
        return value
    key, rest = path[0], path[1:]
    if isinstance(whole, Tuning):
        return replace(whole, **{key: with_value(getattr(whole, key), rest, value)})
    copy = whole.copy()
    copy[key] = with_value(whole[key], rest, value)
    return copy


def as_module(tuning: Tuning, name: str) -> str:
    given = (x.name for x in fields(tuning) if x.default is MISSING)
    lines = [
        f'"""The numbers that were {tuning.label}."""',
        "",
        "from stedc.kernels.tuning.layouts import BidiagonalTeam, ColumnTimes, Team, Tile",
        "from stedc.kernels.tuning.layouts import Climber, LaneTeam, TriangleTeam",
        "from stedc.kernels.tuning.layouts import HeldSlab, SplitSlab",
        "from stedc.kernels.tuning.tuning import Tuning",
        "from stedc.tree.multipole import Expansion",
        "",
        f"{name} = Tuning(",
        *(f"    {field}={getattr(tuning, field)!r}," for field in given),
        ")",
    ]
    return "\n".join(lines) + "\n"
