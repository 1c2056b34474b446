"""STCollection's `.dat` files: n, then n rows `i d_i e_i`. The last e is unused."""

import re

import numpy as np

from stedc.cli.checks import check_square
from stedc.cli.errors import CommandError
from stedc.cli.memory import check_tridiagonal
from stedc.cli.problems import Tridiagonal
from stedc.cli.readers.lines import INDEX, NUMBER, check_rows, plain_numbers, read_sizes
from stedc.cli.readers.text import TextFile
from stedc.cli.request import Request

_END_OF_TITLE = re.compile(r"^(?=[ \t]*[+-]?\.?[0-9]|.*\Z)", re.MULTILINE)


def has_order(file: TextFile) -> bool:
    """Whether the first line of numbers is one integer, as that of a table of several is not."""
    return bool(re.match(rf"\s*{INDEX}[ \t]*(\n|$)", _without_title(file.head)))


def read_stcollection(file: TextFile, request: Request | None) -> Tridiagonal:
    (n,), start = read_sizes(_without_title(file.head), ["n"])
    check_square((n, n))
    check_tridiagonal(n, request)
    text = _without_title(file.whole(n))
    check_rows(text, start, {"i": INDEX, "d_i": NUMBER, "e_i": NUMBER}, n)
    labels, d, e = np.loadtxt(plain_numbers(text[start:]).splitlines(), ndmin=2).T
    e = e[:-1]

    for row, label in enumerate(map(int, labels), 1):
        # The collection's T_0012 and T_0013 keep only the first digit of a row's number.
        if label not in (row, int(str(row)[0])):
            raise CommandError(f"the rows are out of order: row {row} is numbered {label}")
    for name, values in (("d", d), ("e", e)):
        bad = np.flatnonzero(~np.isfinite(values))
        if bad.size:
            raise CommandError(
                f"the matrix is not finite: {name} in row {bad[0] + 1} is {values[bad[0]]}"
            )
    return Tridiagonal(d, e)


def _without_title(text: str) -> str:
    """The lines before the first that starts with a number become blank."""
    found = _END_OF_TITLE.search(text)
    assert found is not None
    return "\n" * text.count("\n", 0, found.start()) + text[found.start() :]
