"""The kernels' files: what the compiler is given, and the headers that hold Python's numbers.

A number of the algorithm lives in `stedc/constants.py`, and one of a kernel's shape in
`kernels/shapes.py`. Running this module writes both to their headers.
"""

import hashlib
import re
from functools import cache
from pathlib import Path

from stedc import constants
from stedc.kernels import shapes

ROOT = Path(__file__).resolve().parents[1]
OPTIONS = ("-std=c++17", f"-I{ROOT}", "--diag-suppress=177")  # other kernels leave names unused

_INCLUDE = re.compile(r'^#include "(.+)"$', re.MULTILINE)


@cache
def translation_unit(file: str) -> str:
    """CuPy's cache goes by this text alone, so it holds a digest of all that it includes."""
    if any(_texts(name)[name] != text for name, text in headers().items()):
        raise RuntimeError(f"a number has changed in Python alone: run python -m {__name__}")
    digest = hashlib.sha256("".join(_texts(file).values()).encode()).hexdigest()
    return f'#include "{file}"  // {digest}\n'


def compiler_options(capability: int, nvrtc: tuple[int, ...]) -> tuple[str, ...]:
    """wgmma needs sm_90a. CuPy names sm_90 after that, which NVRTC lets pass only from 12.9 on."""
    return (*OPTIONS, "-arch=sm_90a") if capability == 90 and nvrtc >= (12, 9) else OPTIONS


def headers() -> dict[str, str]:
    """The text of each, by its file."""
    common = [*_declarations(vars(constants)), "", "template <class Real>", "struct Precision;"]
    for real, numbers in ("float", constants.SINGLE), ("double", constants.DOUBLE):
        fields = _declarations({x.upper(): value for x, value in numbers._asdict().items()}, real)
        common += ["", "template <>", f"struct Precision<{real}> {{"]
        common += [*(f"  static {field}" for field in fields), "};"]
    own = []
    for shape in (x for x in vars(shapes).values() if isinstance(x, type)):
        listed = ", ".join(f"{x} = {value}" for x, value in vars(shape).items() if x.isupper())
        own.append(f"namespace shapes::{shape.__name__} {{ inline constexpr int {listed}; }}")
    head = (
        f"// Written by `python -m {__spec__.name}`, from {{}}.\n#pragma once\n// clang-format off"
    )
    return {
        "common/constants.cuh": "\n".join([head.format("stedc/constants.py"), *common, ""]),
        "common/shapes.cuh": "\n".join([head.format("kernels/shapes.py"), *own, ""]),
    }


def _declarations(names: dict[str, object], real: str = "double") -> list[str]:
    return [
        f"constexpr {'int' if isinstance(value, int) else real} {name} = {value!r};"
        for name, value in names.items()
        if name.isupper() and isinstance(value, int | float)
    ]


@cache
def _texts(file: str) -> dict[str, str]:
    """By name, each header before the files that include it."""
    text, texts = (ROOT / file).read_text(encoding="utf-8"), dict[str, str]()
    for name in _INCLUDE.findall(text):
        texts |= _texts(name)
    return texts | {file: text}


if __name__ == "__main__":
    for file, text in headers().items():
        (ROOT / file).write_text(text, encoding="utf-8")
