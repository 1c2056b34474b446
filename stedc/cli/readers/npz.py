"""NumPy's `.npz` archives, and the sparse matrices that SciPy saves in them."""

import re
import zlib
from math import prod
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import numpy as np

from stedc.cli.checks import check_memory, check_shape, entry_type, hermitian
from stedc.cli.errors import CommandError
from stedc.cli.problems import Dense
from stedc.cli.readers.npy import read_header, read_matrix


def split_member(argument: Path) -> tuple[Path, str | None]:
    """`x.npz:NAME` as the file and the name of one of its arrays."""
    parts = re.fullmatch(r"(.*\.npz):(.+)", str(argument), re.IGNORECASE)
    return (Path(parts[1]), parts[2]) if parts else (argument, None)


def read_npz(path: Path, name: str | None) -> Dense:
    try:
        with ZipFile(path) as archive:
            members = {x.filename[:-4]: x for x in archive.infolist() if x.filename[-4:] == ".npy"}
            if not members:
                raise CommandError("the archive holds no arrays")
            if name is None and members.keys() > {"format", "shape", "data"}:
                return _read_sparse(path, archive)
            if name is None and len(members) == 1:
                (name,) = members
            if name is None or name not in members:
                raise CommandError(
                    f"the archive holds {', '.join(members)}: "
                    f"choose one array, as in {path}:{next(iter(members))}"
                )
            with archive.open(members[name]) as file:
                return read_matrix(file, members[name].file_size)
    except (BadZipFile, EOFError, zlib.error, RuntimeError) as error:
        raise CommandError(f"not a file from numpy.savez, or a truncated one: {error}") from error


def _read_sparse(path: Path, archive: ZipFile) -> Dense:
    for member in archive.namelist():
        with archive.open(member) as file:
            shape, dtype = read_header(file)
        check_memory(f"{member}, of shape {shape},", prod(shape) * dtype.itemsize)
        if member == "data.npy":
            entries = entry_type(dtype)
    try:
        with np.load(path, allow_pickle=False) as arrays:
            check_shape(tuple(map(int, arrays["shape"])), entries)
        from scipy.sparse import load_npz  # slow to import, so only once the size has passed

        a = load_npz(path)  # which never unpickles
        if hasattr(a, "check_format"):
            a.check_format(full_check=True)  # toarray trusts the indices
        return Dense(hermitian(a.toarray().astype(entries, copy=False)))
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise CommandError(f"not a sound file from scipy.sparse.save_npz: {error}") from error
