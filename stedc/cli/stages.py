"""`stedc stages`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option

from stedc.backends import stock_stages
from stedc.cli import inputs
from stedc.cli.errors import CommandError, about, one_line_errors, require
from stedc.cli.saving import check_destination, save


class Judge(StrEnum):
    lapack = "lapack"
    mpmath = "mpmath"


def stages(
    file: inputs.FileArgument = None,
    matrix: inputs.MatrixOption = None,
    n: inputs.OrderOption = None,
    dtype: inputs.DtypeOption = None,
    seed: inputs.SeedOption = None,
    triangle: inputs.TriangleOption = None,
    labels: inputs.LabelsOption = None,
    decimal: inputs.DecimalOption = None,
    device: inputs.DeviceOption = None,
    judge: Annotated[
        Judge,
        Option(help="Who knows the true eigenvalues and roots; mpmath for small n."),
    ] = Judge.lapack,
    plot: Annotated[
        Path | None, Option(metavar="X.png", help="Save a figure.", readable=False)
    ] = None,
    as_json: inputs.JsonOption = False,
) -> None:
    """Report each stage's error beside LAPACK's, its deflation, iterations and time."""
    source = inputs.Source(file, matrix, n, dtype, seed, labels, decimal, triangle)
    with one_line_errors():
        source.check()
        if plot is not None:
            check_destination("--plot", plot, ".png", file)
            require("matplotlib", "plot", "--plot")
        problem, chosen = source.load(device)

        from stedc.cli import stage_report
        from stedc.reference import check_stages
        from stedc.reference.checks.judges.truth import choose_truth

        with about(source.name):
            a = problem.dense().a
            try:
                choose_truth(judge.value, a.shape[-1])
            except (ImportError, ValueError) as error:
                raise CommandError(str(error)) from error
            rows = check_stages(a, stock_stages(chosen.kind), judge=judge.value)
        report = stage_report.Report(source.name, a.shape, a.dtype.name, chosen, judge.value, rows)
        if plot is not None:
            from stedc.cli.stage_figure import draw

            save("--plot", plot, lambda stream: draw(report).savefig(stream, format="png"))
    if as_json:
        stage_report.print_json(report)
    else:
        stage_report.print_table(report)
