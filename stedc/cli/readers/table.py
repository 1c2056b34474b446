"""Tables of numbers, from a spreadsheet, pandas or `numpy.savetxt`."""

from collections.abc import Iterable
from itertools import islice

import numpy as np

from stedc.cli.checks import check_shape
from stedc.cli.errors import CommandError, about
from stedc.cli.problems import label_order
from stedc.cli.readers.cells import DecimalMark, decimal_mark, is_name, is_number, read_numbers
from stedc.cli.readers.entry_list import entry_list_advice, refuse_entry_list
from stedc.cli.readers.layout import Labels, TableLayout, find_layout
from stedc.cli.readers.rows import SAMPLE, Row, find_separator, holds_data, split_rows
from stedc.cli.readers.stored import StoredArray
from stedc.cli.readers.text import TextFile
from stedc.formats.lines import quoted

_HINT = "if its first row or column holds labels, add --labels columns, rows or both"


def read_table(file: TextFile, labels: Labels | None, decimal: DecimalMark | None) -> StoredArray:
    separator = find_separator(file.head)
    width = checked_width(split_rows(file.head.split("\n"), separator))
    return read_rows(list(split_rows(file.lines(width**2), separator)), labels, decimal, separator)


def checked_width(rows: Iterable[Row]) -> int:
    """The cells of the widest of a table's first rows, if a matrix of that order fits."""
    sample = _first_data(rows)
    width, line = max(((len(row.cells), row.line) for row in sample), default=(0, 0))
    if not width:
        raise CommandError("found no row of numbers between commas, semicolons, tabs or spaces")
    refuse_entry_list(sample)
    with about(f"line {line} has {width} cells"):
        check_shape((width, width), float)  # whatever is asked: the cells take as much as a solve
    return width


def read_rows(
    rows: list[Row], labels: Labels | None, decimal: DecimalMark | None, separator: str
) -> StoredArray:
    layout, advice = find_layout(rows, labels, separator), entry_list_advice(_first_data(rows))
    a = _read_entries(layout, decimal, separator, advice)
    filled = np.array([list(map(bool, row.cells)) for row in layout.rows])
    if filled.all():
        a = a[:, _column_order(layout)]
    else:
        _check_triangle(filled, layout)
        _check_diagonal(layout, labels, separator)
        a = np.where(filled, a, a.conj().T)
    return StoredArray(a, tuple(layout.row_labels or layout.column_labels), advice)


def _first_data(rows: Iterable[Row]) -> list[Row]:
    return list(filter(holds_data, islice(rows, SAMPLE)))


def _read_entries(
    layout: TableLayout, decimal: DecimalMark | None, separator: str, advice: str
) -> np.ndarray:
    rows = layout.rows
    if not rows or not rows[0].cells:
        raise CommandError("the table has labels, but no numbers")
    (line, (corner, *_)), n = rows[0], len(rows[0].cells)
    mark = decimal or decimal_mark(rows, separator)
    if not layout.row_labels and not is_number(corner) and corner not in ("i", "j"):
        shape = "" if len(rows) == n else f"is not square ({len(rows)} x {n}), and "
        cell = quoted(corner) if corner else "an empty cell"
        raise CommandError(
            f"line {line}: the table {shape}starts with {cell}, not a finite number; {_HINT}"
        )
    values = [read_numbers(line, layout.start, cells, mark) for line, cells in rows]
    if odd := [row.line for row in rows if len(row.cells) != n]:
        raise CommandError(f"lines {line} and {odd[0]} have different numbers of cells")
    a = np.array(values)
    if len(rows) != n:
        short = next((f"line {k} has fewer numbers" for k, cells in rows if not all(cells)), None)
        raise CommandError(
            f"the table is not square: lines {line} to {rows[-1].line} hold {len(rows)} x {n} "
            f"numbers; {short or _HINT}{advice}"
        )
    check_shape(a.shape, a.dtype)
    return a


def _column_order(layout: TableLayout) -> list[int] | slice:
    """The columns in the order of the rows, if the two have the same labels."""
    rows, columns = layout.row_labels, layout.column_labels
    if order := label_order(columns, rows):
        return order
    for k, (row, column) in enumerate(zip(rows, columns, strict=False), 1):
        if row != column and row in columns and is_name(row):
            raise CommandError(
                f"the rows and columns have different labels, in a different order: {quoted(row)} "
                f"is row {k}, but column {columns.index(row) + 1}"
            )
    return slice(None)


def _check_triangle(filled: np.ndarray, layout: TableLayout) -> None:
    lower = np.tri(len(filled), dtype=bool)
    whole = np.ones_like(lower)
    wanted = min(whole, lower, lower.T, key=lambda shape: (shape != filled).sum())
    if (wanted != filled).any():
        row, column = np.argwhere(~filled & (wanted if (wanted > filled).any() else whole))[0]
        raise CommandError(
            f"line {layout.rows[row].line}, cell {layout.start + column + 1} is empty: "
            "fill every cell, or just one triangle and the diagonal"
        )


def _check_diagonal(layout: TableLayout, labels: Labels | None, separator: str) -> None:
    """Without its diagonal, a triangle looks like that of a smaller matrix."""
    rows, columns = layout.row_labels, layout.column_labels
    if rows and columns and label_order(columns, rows) != list(range(len(rows))):
        raise CommandError(
            "only one triangle is filled, so the rows and columns need the same labels in one order"
        )
    sure = columns and (rows or separator != " ")  # between blanks, they may be a title's words
    if not sure and labels is None:
        raise CommandError(
            "only one triangle is filled, and no labels show that it includes the diagonal: "
            f"if it does, add --labels {Labels.rows if rows else Labels.none}"
        )
