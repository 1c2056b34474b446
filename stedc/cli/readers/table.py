"""Tables of numbers, from a spreadsheet, pandas or `numpy.savetxt`."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

import numpy as np

from stedc.cli.checks import SVD_ADVICE, check_shape, is_vector
from stedc.cli.errors import CommandError, about
from stedc.cli.problems import label_order
from stedc.cli.readers.cells import DecimalMark, decimal_mark, is_name, is_number, read_numbers
from stedc.cli.readers.entry_list import entry_list_advice, refuse_entry_list
from stedc.cli.readers.layout import Labels, TableLayout, find_layout
from stedc.cli.readers.rows import SAMPLE, Row, find_separator, holds_data, split_rows
from stedc.cli.readers.stored import StoredArray
from stedc.cli.readers.text import TextFile
from stedc.cli.request import EVERYTHING, Request
from stedc.formats.lines import quoted

T = TypeVar("T")

_PACKED_ROWS = 2**12  # for which an SVD's table may unpack, however small its gzip file is
_HINT = "if its first row or column holds labels, add --labels columns, rows or both"
_VECTOR_HINT = f"one column with decimal commas needs a first line 'sep=;'; {_HINT}"


def read_table(
    file: TextFile, labels: Labels | None, decimal: DecimalMark | None, request: Request
) -> StoredArray:
    separator = find_separator(file.head)
    width = checked_width(split_rows(file.head.split("\n"), separator), labels, request)
    rows = split_rows(file.lines(width * (_PACKED_ROWS if request.svd else width)), separator)
    rows = within_memory(rows, width) if request.svd else rows
    return read_rows(list(rows), labels, decimal, separator, request)


def checked_width(rows: Iterable[Row], labels: Labels | None, request: Request) -> int:
    """The cells of the widest of a table's first rows, if a matrix that is so wide can fit."""
    sample = _first_data(rows)
    width, line = max(((len(row.cells), row.line) for row in sample), default=(0, 0))
    if not width:
        raise CommandError("found no row of numbers between commas, semicolons, tabs or spaces")
    if not (request.svd and labels):
        refuse_entry_list(sample, square=not request.svd)
    with about(f"line {line} has {width} cells"):
        _check_cells(len(sample) if request.svd else width, width)
    return width


def within_memory(rows: Iterable[T], width: int) -> Iterator[T]:
    """The rows of a table whose length nothing declares, for as long as they fit."""
    for count, row in enumerate(rows, 1):
        if count % SAMPLE == 0:
            with about(f"the table has over {count - 1:,} rows"):
                _check_cells(count, width)
        yield row


def read_rows(
    rows: list[Row],
    labels: Labels | None,
    decimal: DecimalMark | None,
    separator: str,
    request: Request,
) -> StoredArray:
    if request.takes_vector and (vector := _read_vector(rows, labels, decimal, separator)):
        return vector
    layout = find_layout(rows, labels, separator, square=not request.svd)
    if request.svd:
        return _read_rectangle(layout, decimal, separator)
    advice = entry_list_advice(_first_data(rows))
    a = _read_entries(layout, decimal, separator, square=True)
    _check_square(layout.rows, _VECTOR_HINT if request.takes_vector else _HINT + SVD_ADVICE, advice)
    filled = np.array([list(map(bool, row.cells)) for row in layout.rows])
    if filled.all():
        a = a[:, _column_order(layout)]
    else:
        _check_triangle(filled, layout)
        _check_diagonal(layout, labels, separator)
        a = np.where(filled, a, a.conj().T)
    return StoredArray(a, tuple(layout.row_labels or layout.column_labels), advice)


def _read_rectangle(
    layout: TableLayout, decimal: DecimalMark | None, separator: str
) -> StoredArray:
    """Nothing is mirrored or reordered, since the rows and the columns need not be alike."""
    a = _read_entries(layout, decimal, separator, square=False)
    for line, cells in layout.rows:
        if not all(cells):
            cell = layout.start + cells.index("") + 1
            raise CommandError(f"line {line}, cell {cell} is empty: fill every cell")
    return StoredArray(a, tuple(layout.row_labels), column_labels=tuple(layout.column_labels))


def _check_cells(rows: int, columns: int) -> None:
    """Whatever is asked for, a table's cells take as much memory as a whole solve."""
    check_shape((rows, columns), float, EVERYTHING._replace(svd=True))


def _read_vector(
    rows: list[Row], labels: Labels | None, decimal: DecimalMark | None, separator: str
) -> StoredArray | None:
    """One row or column of numbers, read as any rectangle is. None if the table may be square."""
    data = [row.cells for row in rows if holds_data(row)]
    width = max(sum(map(bool, cells)) for cells in data)
    is_labelled = labels in (Labels.rows, Labels.both) or is_name(data[-1][0])
    is_column = width == 1 or (width == 2 and (is_labelled or len(data) > 3))
    is_row = len(data) == 1 or (len(data) == 2 and width > 3)
    if not (is_column or is_row):
        return None
    found = _read_rectangle(find_layout(rows, labels, separator, square=False), decimal, separator)
    if not is_vector(found.a.shape):
        return None
    return StoredArray(found.a, found.labels if len(found.a) > 1 else found.column_labels)


def _check_nothing_follows(layout: TableLayout) -> None:
    """Labels or notes in a last column."""
    last = [cells[-1] for _, cells in layout.rows if cells[-1]]
    if last and all(map(is_name, last)) and len(layout.rows[0].cells) > 1:
        raise CommandError(
            f"column {layout.start + len(layout.rows[0].cells)} holds words after the numbers, "
            f"such as {quoted(last[0])}: move it to the front if they are labels, or else remove it"
        )


def _first_data(rows: Iterable[Row]) -> list[Row]:
    return list(filter(holds_data, islice(rows, SAMPLE)))


def _read_entries(
    layout: TableLayout, decimal: DecimalMark | None, separator: str, square: bool
) -> np.ndarray:
    rows = layout.rows
    if not rows or not rows[0].cells:
        raise CommandError("the table has labels, but no numbers")
    _check_nothing_follows(layout)
    (line, (corner, *_)), n = rows[0], len(rows[0].cells)
    mark = decimal or decimal_mark(rows, separator)
    if not layout.row_labels and not is_number(corner) and corner not in ("i", "j"):
        shape = f"is not square ({len(rows)} x {n}), and " if square and len(rows) != n else ""
        cell = quoted(corner) if corner else "an empty cell"
        raise CommandError(
            f"line {line}: the table {shape}starts with {cell}, not a finite number; {_HINT}"
        )
    values = [read_numbers(line, layout.start, cells, mark) for line, cells in rows]
    if odd := [row.line for row in rows if len(row.cells) != n]:
        raise CommandError(f"lines {line} and {odd[0]} have different numbers of cells")
    return np.array(values)


def _check_square(rows: list[Row], hint: str, advice: str) -> None:
    line, n = rows[0].line, len(rows[0].cells)
    if len(rows) != n:
        short = next((f"line {k} has fewer numbers" for k, cells in rows if not all(cells)), None)
        raise CommandError(
            f"the table is not square: lines {line} to {rows[-1].line} hold {len(rows)} x {n} "
            f"numbers; {short or hint}{advice}"
        )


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
