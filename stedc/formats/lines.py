"""Lines of numbers, checked strictly, so that no parser reads half of one and carries on."""

import re

INDEX = r"[0-9]{1,18}"
# Fortran writes D for E, and drops the letter from an exponent of three digits: 1.0-101.
NUMBER = (
    r"[+-]?(?:(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[ed][+-]?[0-9]+|[+-][0-9]{3})?|nan|inf(?:inity)?)"
)

_FILLED_LINE = re.compile(r"^[ \t]*[^ \t\n].*", re.MULTILINE)


class FormatError(ValueError):
    """A file does not hold what its format calls for; the message says where."""


def quoted(text: str) -> str:
    """A part of a file, short enough for a message."""
    return repr(text if len(text) <= 80 else text[:77] + "...")


def read_sizes(text: str, names: list[str]) -> tuple[list[int], int]:
    """The named integers on the first line that is not blank, and the offset of its end."""
    line = _FILLED_LINE.search(text)
    if line is None:
        raise FormatError("the file is truncated: it ends before the size of the matrix")
    if not re.fullmatch(_line_of([INDEX] * len(names)), line[0]):
        raise unexpected(line, f"the size ({', '.join(names)})")
    return [int(size) for size in line[0].split()], line.end()


def check_rows(text: str, start: int, columns: dict[str, str], count: int) -> None:
    """Require `count` rows after `start`, blank lines aside; `columns` maps names to patterns."""
    row = _line_of(list(columns.values()))
    bad = re.compile(rf"^(?!{row}$|[ \t]*$).+", re.MULTILINE | re.IGNORECASE | re.ASCII)
    if line := bad.search(text, start):
        raise unexpected(line, ", ".join(columns))
    found = sum(1 for _ in _FILLED_LINE.finditer(text, start))
    if found != count:
        cause = "is truncated" if found < count else "is too long"
        raise FormatError(
            f"the file {cause}, or its declared size is wrong: "
            f"the size calls for {count} lines of numbers, and there are {found}"
        )


def plain_numbers(rows: str) -> str:
    """Checked rows, with their numbers spelt the one way that every parser takes."""
    rows = re.sub(r"(?<=[0-9.])(?=[+-])", "e", rows.lower().replace("d", "e"))
    return rows.replace("+", "")


def unexpected(line: re.Match[str], wanted: str) -> FormatError:
    number = line.string.count("\n", 0, line.start()) + 1
    found = re.sub(r"[ \t]+", " ", line[0]).strip(" ")
    hint = "; use decimal points, and blanks between numbers" if "," in found else ""
    return FormatError(f"line {number}: expected {wanted}, found {quoted(found)}{hint}")


def _line_of(fields: list[str]) -> str:
    return r"[ \t]*" + r"[ \t]+".join(fields) + r"[ \t]*"
