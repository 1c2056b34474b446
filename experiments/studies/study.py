"""What the studies share: options, progress, a clock, and the table and figure that they leave.

A study measures rows, and then reports on those rows alone. They go to $STEDC_RESULTS (default:
results/) as NAME.csv, from which the figure NAME.png and the printed summary are made.
"""

import csv
import platform
import sys
from argparse import ArgumentParser
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from math import inf
from pathlib import Path
from time import perf_counter, process_time
from timeit import repeat
from typing import Any, NamedTuple, TypeVar, get_args

import numpy as np
import scipy
from matplotlib.figure import Figure

from experiments.harness.results import result_path

Item = TypeVar("Item")


class Report(NamedTuple):
    title: str
    figure: Figure
    summary: str


@dataclass
class Study:
    """One run of one study. After `seconds` it starts no further case, and says so."""

    device: str = "cpu"
    seed: int = 0
    seconds: float = inf
    skipped: int = field(default=0, init=False)
    started: float = field(default_factory=perf_counter, init=False)

    def each(self, cases: Sequence[Item]) -> Iterator[Item]:
        """The cases that start in time, the first one always, with progress on standard error."""
        end = "\033[K\r" if sys.stderr.isatty() else "\n"
        for done, case in enumerate(cases):
            elapsed = perf_counter() - self.started
            if done and elapsed > self.seconds:
                self.skipped += len(cases) - done
                return
            if sys.stderr.isatty() or done % (1 + len(cases) // 20) == 0:
                print(
                    f"[{done + 1}/{len(cases)}, {elapsed:.0f} s] {case}", end=end, file=sys.stderr
                )
            yield case

    def ms(self, call: Callable[[], object]) -> float:
        """The best processor time of a few calls; on a GPU their median, with Python's time."""
        if self.device == "cuda":
            from experiments.harness.timing import median_ms

            return median_ms(call, budget_ms=100)[0]
        return 1e3 * min(repeat(call, timer=process_time, number=1, repeat=4))

    def setting(self) -> str:
        machine = f"CPU ({platform.machine()})"
        if self.device == "cuda":
            import cupy

            from experiments.harness import cusolver
            from stedc.gpu import runtime

            machine = (
                f"{runtime().device().name}, CuPy {cupy.__version__}, cuSOLVER {cusolver.version()}"
            )
        skipped = f"; {self.skipped} cases not run within {self.seconds:g} s" * bool(self.skipped)
        return (
            f"seed {self.seed}; {machine}, Python {platform.python_version()}, "
            f"NumPy {np.__version__}, SciPy {scipy.__version__}{skipped}"
        )


def main(
    name: str,
    row: type,
    measure: Callable[[Study], list],
    report: Callable[[list], Report],
    arguments: Sequence[str] | None = None,
) -> None:
    """The command line of a study. A run on a GPU adds `_gpu` to the names of its files."""
    question = sys.modules[row.__module__].__doc__
    parser = ArgumentParser(f"python -m experiments.studies.{name}", description=question)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--seconds", type=float, default=inf, help="start no case after this long")
    parser.add_argument("--redraw", type=Path, metavar="TABLE.csv", help="measure nothing anew")
    options = parser.parse_args(arguments)
    if not (path := options.redraw):
        study = Study(options.device, options.seed, options.seconds)
        rows = measure(study)
        path = result_path(f"{name}{'_gpu' * (study.device == 'cuda')}.csv")
        write_table(path, study.setting(), rows)

    setting, rows = read_table(path, row)
    title, figure, summary = report(rows)
    figure.suptitle(title, fontweight="bold")
    figure.supxlabel(setting, fontsize="small", color="dimgray")
    figure.savefig(drawn := result_path(f"{path.stem}.png"), dpi=110)
    print(f"\n{title}\n{setting}\n\n{summary}\n\nDrew {drawn} from {path}")


def write_table(path: Path, setting: str, rows: list) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        print(f"# {setting}", file=file)
        cells = ([f"{x:.4g}" if isinstance(x, float) else x for x in row] for row in rows)
        csv.writer(file, lineterminator="\n").writerows([rows[0]._fields, *cells])


def read_table(path: Path, row: type) -> tuple[str, list]:
    """The setting, and rows of that named tuple. An empty cell is None, if its field may be."""

    def parsed(name: str, text: str) -> object:
        kind, *optional = get_args(row.__annotations__[name]) or [row.__annotations__[name]]
        return None if optional and not text else kind(text)

    setting, *lines = path.read_text(encoding="utf-8").splitlines()
    rows = [row(**{k: parsed(k, x) for k, x in cells.items()}) for cells in csv.DictReader(lines)]
    return setting.removeprefix("# "), rows


def panels(rows: int, columns: int, height: float = 4, **options: Any) -> tuple[Figure, Any]:
    """A figure, and its axes as (rows, columns)."""
    figure = Figure(figsize=(11, 0.6 + height * rows), layout="constrained")
    grid = figure.subplots(rows, columns, squeeze=False, **options)
    for axes in grid.flat:
        axes.grid(alpha=0.3)
        axes.set_axisbelow(True)
    return figure, grid


def drawable(ratios: Iterable[float], least: float = 1e-3) -> tuple[tuple[float, float], str]:
    """A range that cuts no large finite ratio, and a note for the axis on what it does cut."""
    values = np.array(list(ratios))
    most = max(values[np.isfinite(values)].max(initial=0), 100) * (10 if inf in values else 1)
    notes = [f"less is drawn at {least:g}"] * bool((values < least).any())
    notes += ["a failure is drawn at the far end"] * (inf in values)
    return (least, most), "".join(f"\n({note})" for note in notes)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Markdown, with None as "not run"."""
    lines = [header, ["---"] * len(header), *(map(_cell, row) for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def grouped(rows: Iterable[Item], *fields: str) -> dict[tuple, list[Item]]:
    """The rows by the values of those fields, in their order of appearance."""
    groups: dict[tuple, list[Item]] = {}
    for row in rows:
        groups.setdefault(tuple(getattr(row, name) for name in fields), []).append(row)
    return groups


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.0f}" if 999 < value < 1e5 else f"{value:.3g}"
    return "not run" if value is None else str(value)
