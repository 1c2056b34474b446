"""The dtype in which entries are solved. Dtypes go by their names, which all libraries share."""

from collections.abc import Sequence

_SHORT = "bool", "int8", "uint8", "int16", "uint16"
_USUAL = dict.fromkeys((*_SHORT, "int32", "uint32", "int64", "uint64", "float64"), "float64")
_USUAL |= dict.fromkeys(("float16", "bfloat16", "float32"), "float32")
_USUAL |= {"complex32": "complex64", "complex64": "complex64", "complex128": "complex128"}
# SciPy solves booleans and short integers in single precision, and rounds long doubles.
_OF_SCIPY = _USUAL | dict.fromkeys(_SHORT, "float32")
_OF_SCIPY |= {"float128": "float64", "complex256": "complex128"}
_EPS = {"bfloat16": 2.0**-7, "float16": 2.0**-10, "complex32": 2.0**-10}
_EPS |= {"float32": 2.0**-23, "complex64": 2.0**-23}


def name_of(dtype: object) -> str:
    text = str(dtype)
    return text[6:] if text.startswith("torch.") else getattr(dtype, "name", text)


def solved_as(name: str, as_scipy: bool = False) -> str:
    table = _OF_SCIPY if as_scipy else _USUAL
    if name in table:
        return table[name]
    if as_scipy and name == "object":
        raise ValueError("expected a dense array of numbers, not a sparse one or one of objects")
    raise TypeError(
        f"cannot solve a matrix of dtype {name}: use float32, float64, complex64 or complex128"
    )


def real(name: str) -> str:
    return {"complex64": "float32", "complex128": "float64"}.get(name, name)


def common(names: Sequence[str]) -> str:
    """Of solving dtypes."""
    double = "float64" in names or "complex128" in names
    if "complex64" in names or "complex128" in names:
        return "complex128" if double else "complex64"
    return "float64" if double else "float32"


def eps(name: str) -> float:
    """How finely entries of that dtype are known. Integers count as doubles."""
    return _EPS.get(name, 2.0**-52)
