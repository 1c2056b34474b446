"""What the studies share: options, progress, a clock, and the table and figure that they leave.

Results go to $STEDC_RESULTS (default: results/), as NAME.md and NAME.png.
"""

import platform
import sys
from argparse import ArgumentParser
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from math import inf
from time import perf_counter
from timeit import repeat
from typing import Any, TypeVar

import numpy as np
import scipy
from matplotlib.figure import Figure

from experiments.harness.results import result_path

Item = TypeVar("Item")

LAPACK_UP_TO = 1024  # beyond this order, the host would take most of a GPU run's time


@dataclass
class Study:
    """One run of one study. After `seconds` it starts no further case, and says so."""

    name: str
    device: str = "cpu"
    seed: int = 0
    seconds: float = inf
    skipped: int = field(default=0, init=False)
    started: float = field(default_factory=perf_counter, init=False)

    @classmethod
    def from_command_line(cls, name: str, question: str, seconds: float = 25) -> "Study":
        """`seconds` is the default limit of a GPU run."""
        parser = ArgumentParser(f"python -m experiments.studies.{name}", description=question)
        parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
        parser.add_argument("--seed", type=int, default=0)
        parser.add_argument(
            "--seconds",
            type=float,
            help=f"start no case after this long (default: {seconds} on a GPU, else no limit)",
        )
        options = parser.parse_args()
        if options.seconds is None:
            options.seconds = seconds if options.device == "cuda" else inf
        return cls(name, **vars(options))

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
        """The best of a few calls; on a GPU their median, with Python's time included."""
        if self.device == "cuda":
            from experiments.harness.timing import median_ms

            return median_ms(call, budget_ms=100)[0]
        return 1e3 * min(repeat(call, number=1, repeat=4))

    def setting(self) -> str:
        machine = f"CPU ({platform.machine()})"
        if self.device == "cuda":
            import cupy

            from experiments.harness import cusolver
            from stedc.kernels.launch import runtime

            machine = (
                f"{runtime.device().name}, CuPy {cupy.__version__}, cuSOLVER {cusolver.version()}"
            )
        return (
            f"seed {self.seed}; {machine}, Python {platform.python_version()}, "
            f"NumPy {np.__version__}, SciPy {scipy.__version__}"
        )

    def save(self, title: str, figure: Figure, *sections: str, appendix: str = "") -> None:
        """Write the page and the figure, and print the page without its appendix."""
        setting = self.setting()
        if self.skipped:
            setting += f"; {self.skipped} cases not run within {self.seconds:g} s"
        page = "\n\n".join([f"# {title}", setting, *sections]) + "\n"
        path = result_path(f"{self.name}.md")
        path.write_text(page + (appendix and f"\n{appendix}\n"), encoding="utf-8")
        figure.suptitle(title, fontweight="bold")
        figure.supxlabel(setting, fontsize="small", color="dimgray")
        figure.savefig(path.with_suffix(".png"), dpi=110)
        print(f"\n{page}\nWrote {path} and {path.with_suffix('.png')}")


def panels(rows: int, columns: int, height: float = 4, **options: Any) -> tuple[Figure, Any]:
    """A figure, and its axes as (rows, columns)."""
    figure = Figure(figsize=(11, 0.6 + height * rows), layout="constrained")
    grid = figure.subplots(rows, columns, squeeze=False, **options)
    for axes in grid.flat:
        axes.grid(alpha=0.3)
        axes.set_axisbelow(True)
    return figure, grid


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
