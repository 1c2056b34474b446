"""A line on the terminal that says what long work is doing. It is gone when the work ends."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from stedc.records import Spectrum
from stedc.stages import Stages

Show = Callable[[str], None]


@contextmanager
def progress() -> Iterator[Show]:
    """A function that names the current step, beside the time so far. Only a terminal shows it."""
    if not (sys.stderr and sys.stderr.isatty()):
        yield lambda step: None
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = SpinnerColumn("line"), TimeElapsedColumn(), TextColumn("{task.description}")
    # Drawing holds the interpreter, and so could add to the time of a short solve.
    with Progress(
        *columns, console=Console(stderr=True), transient=True, refresh_per_second=2
    ) as display:
        task = display.add_task("", total=None)
        yield lambda step: display.update(task, description=step, refresh=True)


def showing_levels(stages: Stages, show: Show) -> Stages:
    """`stages`, naming the reduction and each level of merges as they start."""
    done = 0

    def tridiagonalize(*inputs: Any) -> Any:
        show("solving: reducing to tridiagonal form")
        return stages.tridiagonalize(*inputs)

    def order(halves: Spectrum, torn: Any) -> Any:
        nonlocal done
        done, left = done + 1, (len(halves.w) // len(torn.info)).bit_length() - 1
        show(f"solving: merging, level {done} of {done - 1 + left}")
        return stages.order(halves, torn)

    return replace(stages, tridiagonalize=tridiagonalize, order=order, trusted=None)
