"""`stedc solve`."""

from pathlib import Path
from typing import Annotated

import numpy as np
from typer import Option

from stedc.cli import inputs
from stedc.cli.devices import choose_device
from stedc.cli.errors import about, one_line_errors
from stedc.cli.measure import measure
from stedc.cli.report import print_json, print_summary
from stedc.cli.saving import check_destination, save


def solve(
    file: inputs.FileArgument = None,
    matrix: inputs.MatrixOption = None,
    n: inputs.OrderOption = None,
    dtype: inputs.DtypeOption = None,
    seed: inputs.SeedOption = None,
    device: inputs.DeviceOption = None,
    out: Annotated[
        Path | None,
        Option(metavar="X.npz", help="Save eigenvalues w and eigenvectors v.", readable=False),
    ] = None,
    as_json: inputs.JsonOption = False,
) -> None:
    """Solve a symmetric or Hermitian eigenproblem, and report the time and the accuracy."""
    source = inputs.Source(file, matrix, n, dtype, seed)
    with one_line_errors():
        source.check()
        if out is not None:
            check_destination("--out", out, ".npz", file)
        chosen = choose_device(device and device.value)

        problem = source.load(chosen.kind)
        with about(source.name):
            outcome = measure(problem, chosen)
        if out is not None:
            save("--out", out, lambda stream: np.savez(stream, w=outcome.w, v=outcome.v))
    if as_json:
        print_json(outcome)
    else:
        print_summary(source.name, outcome)
