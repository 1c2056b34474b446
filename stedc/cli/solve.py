"""`stedc solve`."""

from pathlib import Path
from typing import Annotated

import numpy as np
from typer import Option

from stedc.cli import inputs
from stedc.cli.errors import about, one_line_errors
from stedc.cli.problems import pencil
from stedc.cli.readers import read
from stedc.cli.saving import check_destination, save


def solve(
    file: inputs.FileArgument = None,
    b: Annotated[
        Path | None,
        Option("--b", metavar="FILE", help="Solve A v = w B v, for a definite B.", readable=False),
    ] = None,
    matrix: inputs.MatrixOption = None,
    n: inputs.OrderOption = None,
    dtype: inputs.DtypeOption = None,
    seed: inputs.SeedOption = None,
    labels: inputs.LabelsOption = None,
    decimal: inputs.DecimalOption = None,
    device: inputs.DeviceOption = None,
    out: Annotated[
        Path | None,
        Option(metavar="X.npz", help="Save eigenvalues w and eigenvectors v.", readable=False),
    ] = None,
    as_json: inputs.JsonOption = False,
) -> None:
    """Solve a symmetric or Hermitian eigenproblem, and report the time and the accuracy."""
    source = inputs.Source(file, matrix, n, dtype, seed, labels, decimal)
    name = source.name if b is None else f"{source.name} with --b {b}"
    with one_line_errors():
        source.check()
        if out is not None:
            check_destination("--out", out, ".npz", file, b)
        second = b and read(b, labels, decimal)
        first, chosen = source.load(device)

        from stedc.cli.measure import measure
        from stedc.cli.report import print_json, print_summary

        with about(name):
            outcome = measure(pencil(first.dense(), second.dense()) if second else first, chosen)
        if out is not None:
            save("--out", out, lambda stream: np.savez(stream, w=outcome.w, v=outcome.v))
    if as_json:
        print_json(outcome)
    else:
        print_summary(name, outcome, pencil=b is not None)
