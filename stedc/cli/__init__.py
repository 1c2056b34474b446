"""The `stedc` command.

SciPy, Rich and `stedc.reference` take most of a second to import, so they are imported only once
the input has passed its checks.
"""

import typer

from stedc.cli import solve, stages, stress

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
app.command()(solve.solve)
app.command()(stages.stages)
app.command()(stress.stress)


@app.callback()
def _group() -> None:
    """A divide-and-conquer symmetric eigensolver for the GPU."""


def main() -> None:
    app(prog_name="stedc")
