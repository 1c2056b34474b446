"""The text that the compiler is given for a .cu file."""

import re
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
OPTIONS = ("-std=c++17", "--diag-suppress=177")  # a file's other kernels leave names unused

_INCLUDE = re.compile(r'^#include "(.+)"$', re.MULTILINE)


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
