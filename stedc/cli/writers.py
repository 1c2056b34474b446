"""The files of `--out`."""

import codecs
import csv
import re
from typing import Any, BinaryIO

import numpy as np

from stedc.cli.measure import Outcome

# A spreadsheet shows these as they are written. It might take any other label for a formula, a
# number or a date, such as =A1, 007 and 1-2; and some words too, such as SEPT2 and TRUE.
_PLAIN = re.compile(r"[^\W\d].*|0|[1-9][0-9]{0,10}", re.DOTALL)
_CONVERTED = re.compile(
    r"true|false|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}[ ./-]*\d[\d ,./-]*",
    re.IGNORECASE,
)


def write_npz(outcome: Outcome, stream: BinaryIO) -> None:
    arrays: dict[str, Any] = {
        "w": outcome.w,
        "v": outcome.v,
        "rank": outcome.rank,
        "info": outcome.faults.info if outcome.faults else None,
    }
    np.savez(stream, **{name: x for name, x in arrays.items() if x is not None})


def write_csv(outcome: Outcome, stream: BinaryIO) -> None:
    """A row for each pair that was found: its matrix, its number, its eigenvalue and its vector."""
    w, v, labels = outcome.w, outcome.v, outcome.origin.labels
    # Without a byte-order mark, Excel does not read the labels as UTF-8.
    writer = csv.writer(codecs.getwriter("utf-8-sig" if labels else "utf-8")(stream))
    axes = ["matrix"] if w.ndim == 2 else [f"axis {k}" for k in range(w.ndim - 1)]
    components = labels or [f"v{row + 1}" for row in range(outcome.shape[-1])]
    writer.writerow([*axes, "number", "eigenvalue", *map(_text, () if v is None else components)])
    spell = _complex if outcome.dtype.kind == "c" else str
    for *index, k in np.argwhere(np.isfinite(w)).tolist():
        vector = () if v is None else v[tuple(index)][:, k]
        writer.writerow([*index, outcome.first[*index] + k + 1, w[*index, k], *map(spell, vector)])


def _text(label: str) -> str:
    """An apostrophe in front keeps a label as text."""
    plain = _PLAIN.fullmatch(label) and not _CONVERTED.fullmatch(label)
    return label if plain or not label else f"'{label}"


def _complex(z: np.complexfloating) -> str:
    """In brackets, as NumPy and pandas write it: -1+2j would be a formula."""
    return f"({z.real!s}{'-' if np.signbit(z.imag) else '+'}{abs(z.imag)!s}j)"
