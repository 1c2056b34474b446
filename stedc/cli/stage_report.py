"""The checks of the stages, as a table and as JSON."""

import json
from itertools import groupby
from math import isfinite
from typing import NamedTuple

from rich.console import Console
from rich.text import Text

from stedc.cli.devices import Backend
from stedc.cli.errors import printable
from stedc.reference import StageCheck
from stedc.reference.ratios import LIMIT

SUMS = ("merge", "tree", "syevd")

_LINE = "{:1} {:<15}{:>5}  {:<15}{:>9}{:>9}{:>11}  {}"
_LEGEND = f"""
Errors are in units where at most {LIMIT} is sound. Each stage is judged on its own input;
merge and tree sum up those before. Stages without a time get problems derived from the matrix.
The last row is an ordinary call from end to end, which may fuse stages."""


class StageSummary(NamedTuple):
    """All the rows of one stage at one level."""

    worst: StageCheck  # the error that is largest for us
    shares: dict[str, StageCheck]


class Report(NamedTuple):
    source: str
    shape: tuple[int, ...]
    dtype: str
    device: Backend
    judge: str
    rows: list[StageCheck]

    def title(self) -> str:
        size, device = " x ".join(map(str, self.shape)), f"{self.device.kind} ({self.device.name})"
        return f"{printable(self.source)}: {size}, {self.dtype}, on {device}"

    def steps(self) -> list[StageSummary]:
        steps = []
        for _, group in groupby(self.rows, key=lambda row: (row.stage, row.level)):
            rows = list(group)
            shares = {row.measure: row for row in rows if row.measure.startswith("share")}
            errors = (row for row in rows if row.measure not in shares)
            steps.append(StageSummary(max(errors, key=lambda row: row.ours), shares))
        return steps


def print_table(report: Report) -> None:
    console, steps = Console(soft_wrap=True), report.steps()
    title = report.title().encode(console.encoding, "backslashreplace").decode(console.encoding)
    console.print(Text(f"{title}; judged by {report.judge}"))
    console.print(Text(_LEGEND + "\n"))
    header = "", "stage", "level", "worst measure", "ours", "LAPACK", "time, ms", "notes"
    console.print(Text(_LINE.format(*header), "bold"))
    for step in steps:
        row = step.worst
        line = _LINE.format(
            "!" if row.ours > LIMIT else "",
            row.stage,
            "" if row.level is None else row.level,
            row.measure,
            f"{row.ours:.2g}",
            "failed" if row.lapack_failure else "-" if row.lapack is None else f"{row.lapack:.2g}",
            "-" if row.seconds is None else f"{row.seconds * 1e3:.3f}",
            _notes(step),
        )
        style = "bold red" if row.ours > LIMIT else "bold" if row.stage in SUMS else ""
        console.print(Text(line.rstrip(), style))
    for row, _ in steps:
        if row.lapack_failure:
            console.print(Text(f"LAPACK failed at {place(row)}: {row.lapack_failure}"))
    if outside := [row for row, _ in steps if row.ours > LIMIT]:
        console.print(Text(f"! is outside the limit, first at {place(outside[0])}", "bold red"))


def print_json(report: Report) -> None:
    record = {
        "matrix": report.source,
        "shape": report.shape,
        "dtype": report.dtype,
        "device": report.device.kind,
        "judge": report.judge,
        "limit": LIMIT,
        "rows": [_json_row(row) for row in report.rows],
    }
    print(json.dumps(record, allow_nan=False))


def place(row: StageCheck) -> str:
    return f"{row.stage}, level {row.level}" if row.level else row.stage


def _json_row(row: StageCheck) -> dict[str, object]:
    """JSON has no infinity, so `sound` tells what a null would hide."""
    fields = row._asdict().items()
    finite = {key: None if isinstance(x, float) and not isfinite(x) else x for key, x in fields}
    return finite | {"sound": bool(row.ours <= LIMIT)}


def _notes(step: StageSummary) -> str:
    row, shares = step
    if shares:
        small, rotated = shares["share small z"].ours, shares["share rotated"].ours
        return f"small z {small:.0%}, rotation {rotated:.0%}"
    if row.mean_iterations is not None:
        return f"{row.mean_iterations:.1f} iterations, at most {row.most_iterations}"
    return ""
