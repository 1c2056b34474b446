"""The options that say which matrix to take and where to solve it, for every command."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
from typer import Argument, Option

from stedc.cli.checks import check_shape
from stedc.cli.devices import Backend, choose_device
from stedc.cli.errors import CommandError, about
from stedc.cli.problems import Dense, Tridiagonal
from stedc.cli.readers import read
from stedc.cli.readers.cells import DecimalMark
from stedc.cli.readers.layout import Labels


class DeviceKind(StrEnum):
    cpu = "cpu"
    cuda = "cuda"


class Dtype(StrEnum):
    float32 = "float32"
    float64 = "float64"
    complex64 = "complex64"
    complex128 = "complex128"


FileArgument = Annotated[
    Path | None,
    Argument(
        help="Matrix Market (.mtx), NumPy (.npy, .npz, X.npz:NAME), STCollection (.dat) "
        "or a table (.csv, .tsv, .txt). Text may be gzipped.",
        readable=False,
    ),
]
MatrixOption = Annotated[
    str | None, Option(metavar="NAME", help="A gallery matrix, such as eig7, instead of a file.")
]
OrderOption = Annotated[int | None, Option("-n", help="The order of the gallery matrix.")]
DtypeOption = Annotated[
    Dtype | None, Option(help="The type of the gallery matrix; float64 by default.")
]
SeedOption = Annotated[int | None, Option(help="The seed of the gallery matrix; 0 by default.")]
LabelsOption = Annotated[
    Labels | None, Option(help="Which of a table's rows and columns have labels, if in doubt.")
]
DecimalOption = Annotated[DecimalMark | None, Option(help="A table's decimal mark, if in doubt.")]
DeviceOption = Annotated[
    DeviceKind | None, Option(help="Where to solve; by default, on the GPU if there is one.")
]
JsonOption = Annotated[bool, Option("--json", help="Print one JSON object.")]


class Source(NamedTuple):
    """A file, or a matrix of the gallery."""

    file: Path | None
    matrix: str | None
    n: int | None
    dtype: Dtype | None
    seed: int | None
    labels: Labels | None
    decimal: DecimalMark | None

    @property
    def name(self) -> str:
        return str(self.file or self.matrix)

    def check(self) -> None:
        if (self.file is None) == (self.matrix is None):
            raise CommandError("give either a FILE or --matrix NAME -n N")
        if self.file is not None and (self.n, self.dtype, self.seed) != (None, None, None):
            raise CommandError("-n, --dtype and --seed go with --matrix, not with a file")

    def load(self, kind: DeviceKind | None) -> tuple[Dense | Tridiagonal, Backend]:
        """The matrix, and where to solve it. A GPU is slow to start, so the size comes first."""
        if self.file:
            return read(self.file, self.labels, self.decimal), choose_device(kind and kind.value)
        n, seed, dtype = self.n, self.seed or 0, np.dtype((self.dtype or Dtype.float64).value)
        with about(f"--matrix {self.name}"):
            if n is not None and n > 0:
                check_shape((n, n), dtype)
            from stedc import reference

            if self.name.lower() not in reference.NAMES:
                raise CommandError(f"not in the gallery, which has {', '.join(reference.NAMES)}")
            if n is None or n < 1:
                raise CommandError("give the order of the matrix, 1 or more, with -n")
            if not 0 <= seed < 2**64:
                raise CommandError("--seed must be from 0 to 2**64 - 1")
        device = choose_device(kind and kind.value)
        with about(f"--matrix {self.name}"):
            a = reference.matrix(self.name.lower(), n, dtype=dtype, seed=seed, device=device.kind)
        return Dense(a), device
