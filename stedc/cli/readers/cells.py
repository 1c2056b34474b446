"""The number in a cell of a table, as spreadsheets, pandas and NumPy spell it."""

import re
from collections.abc import Iterable
from contextlib import suppress
from decimal import Decimal
from enum import StrEnum

import numpy as np

from stedc.cli.errors import CommandError
from stedc.formats.lines import quoted


class DecimalMark(StrEnum):
    point = "point"
    comma = "comma"


# A cell is first brought to one spelling: a decimal point, and commas between thousands.
_SIGNS = {"−": "-", "–": "-"} | dict.fromkeys("'’\xa0\u2009\u202f", ",")
_SPELLING = {
    DecimalMark.point: str.maketrans(_SIGNS),
    DecimalMark.comma: str.maketrans(_SIGNS | {",": ".", ".": ","}),
}
_FLAGS = re.IGNORECASE | re.ASCII
_SIZE = r"(?:[1-9]\d{0,2}(?:,\d{3})+(?:\.\d*)?|(?:\d+(?:\.\d*)?|\.\d+)(?:[ed][+-]?\d{1,4})?)"
_REAL = re.compile(rf"[+-]?{_SIZE}(?: ?%)?", _FLAGS)
_COMPLEX = re.compile(rf"\(?(?:[+-]?{_SIZE} ?(?=[+-]))?\+?-? ?(?:{_SIZE})?[ij]\)?", _FLAGS)
_MISSING = re.compile(r"|[+-]?(?:nan|inf(?:inity)?)|n/?a|null|none|[-?.]|#n/a|#.*[!?]", _FLAGS)


def is_number(cell: str) -> bool:
    """Whether the cell is a number with either decimal mark. `i`, `j` and `INF` may be labels."""
    return not cell.isalpha() and any(_parse(cell, mark) is not None for mark in DecimalMark)


def is_name(cell: str) -> bool:
    """Whether the cell is neither a number nor stands for a missing one."""
    return not is_number(cell) and not _MISSING.fullmatch(cell)


def decimal_mark(rows: Iterable[tuple[int, list[str]]], separator: str) -> DecimalMark:
    """The mark of the first cell that can be read in only one way; rows are (line, cells)."""
    doubt = None
    for line, cells in rows:
        for cell in (cell for cell in cells if "." in cell or "," in cell):
            marks = [mark for mark in DecimalMark if _parse(cell, mark) is not None]
            if len(marks) == 1:
                return marks[0]
            # Where 1.234 means a thousand, spreadsheets separate cells by semicolons or tabs.
            if marks and ("," in cell or separator in ";\t"):
                doubt = doubt or f"line {line}: {quoted(cell)}"
    if doubt:
        raise CommandError(
            f"{doubt} may have a decimal mark or a thousands separator: "
            "add --decimal point or --decimal comma"
        )
    return DecimalMark.point


def read_numbers(line: int, start: int, cells: list[str], mark: DecimalMark) -> np.ndarray:
    """The values of the cells, 0 for an empty one. `start` cells come before them in their line."""
    plain = cells if mark is DecimalMark.point else (c.translate(_SPELLING[mark]) for c in cells)
    with suppress(ValueError):  # most rows need nothing more than float()
        return np.array([float(cell or 0) for cell in plain])
    values = [_parse(cell or "0", mark) for cell in cells]
    if None in values:
        k = values.index(None)
        cause = f"has no decimal {mark}, as other cells do" if is_number(cells[k]) else None
        raise CommandError(
            f"line {line}, cell {start + k + 1}: {quoted(cells[k])} "
            f"{cause or 'is not a number such as -1.5, 2e-3, 50% or 1+2j'}"
        )
    return np.array(values)


def _parse(cell: str, mark: DecimalMark) -> float | complex | None:
    cell = cell.translate(_SPELLING[mark])
    plain = cell.lower().replace(",", "").replace(" ", "").replace("d", "e")
    if _REAL.fullmatch(cell):
        return float(Decimal(plain[:-1]).scaleb(-2) if plain.endswith("%") else plain)
    if _COMPLEX.fullmatch(cell):
        return complex(plain.strip("()").replace("+-", "-").replace("i", "j"))
    return None
