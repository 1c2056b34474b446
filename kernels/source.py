"""From a .cu file and template arguments to what a compiler is given."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from stedc.records import Array

ROOT = Path(__file__).resolve().parent
OPTIONS = ("-std=c++17", "--diag-suppress=177")  # a file's other kernels leave names unused

_INCLUDE = re.compile(r'^#include "(.+)"$', re.MULTILINE)
_TYPES = {"f": "float", "d": "double", "F": "Complex<float>", "D": "Complex<double>"}


class Kernel(NamedTuple):
    """One specialisation of a kernel template, and how its blocks work together."""

    file: str
    name: str
    parameters: tuple[np.dtype | int, ...]
    cluster: int = 1  # blocks a cluster
    cooperative: bool = False  # all blocks are resident at once

    @property
    def expression(self) -> str:
        words = (
            _TYPES[p.char] if isinstance(p, np.dtype) else str(int(p)) for p in self.parameters
        )
        return f"{self.name}<{', '.join(words)}>"


@cache
def assemble(file: str, omit: tuple[str, ...] = ()) -> str:
    """The file with each header pasted in once, so that the disk cache sees changes to headers."""
    seen = set(omit)

    def expand(name: str) -> str:
        if name in seen:
            return ""
        seen.add(name)
        text = (ROOT / name).read_text(encoding="utf-8")
        return _INCLUDE.sub(lambda match: expand(match[1]), text)

    return expand(file)


def fields(record: tuple) -> Iterator[Array | int | None]:
    """The fields of a record and of the records in it: one 64-bit word each in its C++ twin."""
    for field in record:
        if isinstance(field, tuple):
            yield from fields(field)
        else:
            yield field


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)
