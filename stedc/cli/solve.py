"""`stedc solve`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import numpy as np
from typer import Argument, Option

from stedc import reference
from stedc.cli.checks import check_shape
from stedc.cli.devices import choose_device
from stedc.cli.errors import CommandError, about, one_line_errors
from stedc.cli.measure import measure
from stedc.cli.problems import Dense
from stedc.cli.readers import read
from stedc.cli.report import print_json, print_summary
from stedc.cli.saving import check_destination, save


class DeviceKind(StrEnum):
    cpu = "cpu"
    cuda = "cuda"


class Dtype(StrEnum):
    float32 = "float32"
    float64 = "float64"
    complex64 = "complex64"
    complex128 = "complex128"


def solve(
    file: Annotated[
        Path | None,
        Argument(help="Matrix Market (.mtx), NumPy (.npy) or STCollection (.dat).", readable=False),
    ] = None,
    matrix: Annotated[
        str | None,
        Option(metavar="NAME", help="A gallery matrix, such as eig7, instead of a file."),
    ] = None,
    n: Annotated[int | None, Option("-n", help="The order of the gallery matrix.")] = None,
    dtype: Annotated[
        Dtype | None, Option(help="The type of the gallery matrix; float64 by default.")
    ] = None,
    seed: Annotated[
        int | None, Option(help="The seed of the gallery matrix; 0 by default.")
    ] = None,
    device: Annotated[
        DeviceKind | None, Option(help="Where to solve; by default, on the GPU if there is one.")
    ] = None,
    out: Annotated[
        Path | None,
        Option(metavar="X.npz", help="Save eigenvalues w and eigenvectors v.", readable=False),
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Solve a symmetric or Hermitian eigenproblem, and report the time and the accuracy."""
    with one_line_errors():
        if (file is None) == (matrix is None):
            raise CommandError("give either a FILE or --matrix NAME -n N")
        if file is not None and (n, dtype, seed) != (None, None, None):
            raise CommandError("-n, --dtype and --seed go with --matrix, not with a file")
        if out is not None:
            check_destination(out, file)
        chosen = choose_device(device and device.value)

        source = str(file or matrix)
        problem = read(file) if file else _generate(source, n, dtype, seed or 0, chosen.kind)
        with about(source):
            outcome = measure(problem, chosen)
        if out is not None:
            save(out, outcome.w, outcome.v)
    if as_json:
        print_json(outcome)
    else:
        print_summary(source, outcome)


def _generate(name: str, n: int | None, dtype: Dtype | None, seed: int, device: str) -> Dense:
    with about(f"--matrix {name}"):
        if name.lower() not in reference.NAMES:
            raise CommandError(f"not in the gallery, which has {', '.join(reference.NAMES)}")
        if n is None or n < 1:
            raise CommandError("give the order of the matrix, 1 or more, with -n")
        if not 0 <= seed < 2**64:
            raise CommandError("--seed must be from 0 to 2**64 - 1")
        entries = np.dtype((dtype or Dtype.float64).value)
        check_shape((n, n), entries)
        return Dense(reference.matrix(name.lower(), n, dtype=entries, seed=seed, device=device))
