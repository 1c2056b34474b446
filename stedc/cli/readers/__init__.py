"""Matrix files, told apart by their suffix."""

from collections.abc import Callable
from pathlib import Path

from stedc.cli.errors import CommandError, about
from stedc.cli.problems import Problem
from stedc.cli.readers.matrix_market import read_matrix_market
from stedc.cli.readers.npy import read_npy
from stedc.cli.readers.stcollection import read_stcollection

_READERS: dict[str, Callable[[Path], Problem]] = {
    ".mtx": read_matrix_market,
    ".npy": read_npy,
    ".dat": read_stcollection,
}


def read(path: Path) -> Problem:
    """The finite Hermitian matrix in a file, or a `CommandError` that says why there is none."""
    with about(path):
        path.stat()  # a missing file is reported as missing, whatever its suffix
        if not path.is_file():
            raise CommandError("is a directory" if path.is_dir() else "is not a regular file")
        reader = _READERS.get(path.suffix.lower())
        if reader is None:
            raise CommandError(f"unknown format: the name must end in one of {', '.join(_READERS)}")
        return reader(path)
