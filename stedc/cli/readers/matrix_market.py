"""Matrix Market files.

SciPy's reader trusts its input: it reads `1.5D+02` and `1,5` as far as it understands them, fills a
short symmetric array with zeros, adds up repeated entries, and crashes on a last line that ends in
`1.5e`. So the text is checked first, and SciPy is given a plain spelling of it.
"""

import io
import re
from pathlib import Path

import numpy as np
import scipy.io
import scipy.sparse

from stedc.cli.checks import check_shape, hermitian
from stedc.cli.errors import CommandError
from stedc.cli.problems import Dense
from stedc.cli.readers.text import (
    INDEX,
    NUMBER,
    check_rows,
    plain_numbers,
    read_sizes,
    read_text,
)

_POSITION = {"row": INDEX, "column": INDEX}
_VALUES = {
    "real": {"value": NUMBER},
    "double": {"value": NUMBER},
    "integer": {"value": NUMBER},
    "unsigned-integer": {"value": NUMBER},
    "complex": {"real part": NUMBER, "imaginary part": NUMBER},
    "pattern": {},
}
_BANNER = {
    "object": ("matrix",),
    "format": ("coordinate", "array"),
    "field": tuple(_VALUES),
    "symmetry": ("general", "symmetric", "hermitian", "skew-symmetric"),
}


def read_matrix_market(path: Path) -> Dense:
    text = read_text(path)
    layout, field, symmetry = _read_banner(text)
    sparse = layout == "coordinate"
    text = re.sub(r"(?m)^[ \t]*%.*", "", text)  # comments become blank lines, and keep the count

    sizes, start = read_sizes(text, ["rows", "columns", "entries"][: 3 if sparse else 2])
    n = sizes[0]
    check_shape((n, sizes[1]), complex if field == "complex" else float)
    if sparse:
        check_rows(text, start, _POSITION | _VALUES[field], sizes[2])
    else:
        check_rows(text, start, _VALUES[field], _stored_entries(n, symmetry))
    if field != "pattern" and not text[-1].isspace():
        raise CommandError(
            "the last line has no line break, so its last number may be truncated: "
            "if the file is whole, add one"
        )

    field = field if field in ("complex", "pattern") else "real"
    banner = f"%%MatrixMarket matrix {layout} {field} {symmetry}"
    padding = "\n%" * (text.count("\n", 0, start) - 1)  # so that SciPy's line numbers are right
    plain = f"{banner}{padding}\n{' '.join(map(str, sizes))}{plain_numbers(text[start:])}\n"
    try:
        a = scipy.io.mmread(io.BytesIO(plain.encode()), spmatrix=False)
    except (ValueError, OverflowError) as error:
        raise CommandError(str(error)) from error
    return Dense(hermitian(_fill(a, symmetry) if sparse else a))


def _read_banner(text: str) -> list[str]:
    """The format, the field and the symmetry."""
    words = text.lstrip().partition("\n")[0].lower().split()
    if len(words) != 5 or words[0] not in ("%%matrixmarket", "%matrixmarket"):
        raise CommandError(
            "the first line is not a Matrix Market banner, "
            "such as '%%MatrixMarket matrix coordinate real symmetric'"
        )
    for word, (name, known) in zip(words[1:], _BANNER.items(), strict=True):
        if word not in known:
            raise CommandError(f"the banner's {name} is {word!r}, not {' or '.join(known)}")
    if words[2:4] == ["array", "pattern"]:
        raise CommandError("the banner says 'array pattern', but a pattern needs coordinates")
    return words[2:]


def _stored_entries(n: int, symmetry: str) -> int:
    if symmetry == "general":
        return n * n
    return n * (n - 1) // 2 if symmetry == "skew-symmetric" else n * (n + 1) // 2


def _fill(entries: scipy.sparse.coo_array, symmetry: str) -> np.ndarray:
    """The dense matrix, if no entry is given twice: writers differ on what that would mean."""
    positions = np.sort(np.ravel_multi_index(entries.coords, entries.shape))
    repeated = positions[1:][np.diff(positions) == 0]
    if repeated.size:
        row, column = divmod(int(repeated[0]), entries.shape[1])
        hint = "" if symmetry == "general" else f" (a {symmetry} file holds only one triangle)"
        raise CommandError(f"row {row + 1}, column {column + 1} is given more than once{hint}")
    return entries.toarray()
