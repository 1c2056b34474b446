"""STCollection's `.dat` files: n, then n rows `i d_i e_i`. The last e is unused."""

import gzip
import re
from os import PathLike
from pathlib import Path

import numpy as np

from stedc.formats.lines import INDEX, NUMBER, FormatError, check_rows, plain_numbers, read_sizes

_END_OF_TITLE = re.compile(r"^(?=[ \t]*[+-]?\.?[0-9]|.*\Z)", re.MULTILINE)


def read_stcollection(path: str | PathLike) -> tuple[np.ndarray, np.ndarray]:
    """The diagonals d (n,) and e (n - 1,), in float64, of a tridiagonal matrix of STCollection.

    The file may be gzipped. One that is damaged or not finite raises ValueError, naming the line.
    """
    opener = gzip.open if Path(path).suffix.lower() == ".gz" else open
    with opener(path, "rt", encoding="utf-8-sig", errors="backslashreplace") as file:
        text = file.read()
    try:
        return diagonals(text)
    except FormatError as error:
        raise FormatError(f"{path}: {error}") from None


def has_order(start: str) -> bool:
    """Whether the first line of numbers is one integer, as that of a table of several is not."""
    return bool(re.match(rf"\s*{INDEX}[ \t]*(\n|$)", _without_title(start)))


def order(start: str) -> int:
    return read_sizes(_without_title(start), ["n"])[0][0]


def diagonals(text: str) -> tuple[np.ndarray, np.ndarray]:
    text = _without_title(text)
    (n,), start = read_sizes(text, ["n"])
    if n == 0:
        raise FormatError("the matrix is empty: it is 0 x 0")
    check_rows(text, start, {"i": INDEX, "d_i": NUMBER, "e_i": NUMBER}, n)
    labels, d, e = np.loadtxt(plain_numbers(text[start:]).splitlines(), ndmin=2).T.copy()
    e = e[:-1]

    for row, label in enumerate(map(int, labels), 1):
        # The collection's T_0012 and T_0013 keep only the first digit of a row's number.
        if label not in (row, int(str(row)[0])):
            raise FormatError(f"the rows are out of order: row {row} is numbered {label}")
    for name, values in (("d", d), ("e", e)):
        bad = np.flatnonzero(~np.isfinite(values))
        if bad.size:
            raise FormatError(
                f"the matrix is not finite: {name} in row {bad[0] + 1} is {values[bad[0]]}"
            )
    return d, e


def _without_title(text: str) -> str:
    """The lines before the first that starts with a number become blank."""
    found = _END_OF_TITLE.search(text)
    assert found is not None
    return "\n" * text.count("\n", 0, found.start()) + text[found.start() :]
