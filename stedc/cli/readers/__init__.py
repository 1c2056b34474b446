"""Matrix files: binary ones are told apart by their suffix, and text by how it starts."""

from pathlib import Path

from stedc.cli.errors import CommandError, about
from stedc.cli.problems import Dense, Tridiagonal
from stedc.cli.readers.cells import DecimalMark
from stedc.cli.readers.layout import Labels
from stedc.cli.readers.matrix_market import has_banner, read_matrix_market
from stedc.cli.readers.npy import read_npy
from stedc.cli.readers.npz import read_npz, split_member
from stedc.cli.readers.stcollection import has_order, read_stcollection
from stedc.cli.readers.table import read_table
from stedc.cli.readers.text import TextFile

_TEXT = (".mtx", ".mm", ".dat", ".csv", ".tsv", ".txt")
_ADVICE = {
    (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".numbers"): "save the sheet as CSV",
    (".mat",): "save the matrix with writematrix(A, 'a.csv'), or scipy.io.loadmat and numpy.save",
    (".pkl", ".pickle", ".pt", ".pth"): "nothing is unpickled, so save the matrix with numpy.save",
    (".zip", ".tar", ".tgz", ".bz2", ".xz"): "unpack it first",
}


def read(
    argument: Path, labels: Labels | None = None, decimal: DecimalMark | None = None
) -> Dense | Tridiagonal:
    """The finite Hermitian matrix in a file, or a `CommandError` that says why there is none."""
    path, member = split_member(argument)
    with about(argument):
        size = path.stat().st_size  # a missing file is reported as missing, whatever its suffix
        if not path.is_file():
            raise CommandError("is a directory" if path.is_dir() else "is not a regular file")
        if size == 0:
            raise CommandError("the file is empty")
        if path.suffix.lower() == ".npy":
            return read_npy(path)
        if path.suffix.lower() == ".npz":
            return read_npz(path, member)

        suffix = Path(path.name.lower().removesuffix(".gz")).suffix
        if suffix not in _TEXT:
            raise _unknown(suffix)
        file = TextFile(path)
        if suffix in (".mtx", ".mm") or has_banner(file):
            return read_matrix_market(file)
        if suffix == ".dat" and has_order(file):
            return read_stcollection(file)
        return read_table(file, labels, decimal)


def _unknown(suffix: str) -> CommandError:
    for suffixes, advice in _ADVICE.items():
        if suffix in suffixes:
            return CommandError(f"{suffix} files are not read: {advice}")
    return CommandError(
        f"unknown format: the name must end in .npy or .npz, or in one of {', '.join(_TEXT)} "
        "with or without .gz"
    )
