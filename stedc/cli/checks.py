"""What a matrix must be before it is solved. Messages count rows and columns from 1."""

import os
from contextlib import suppress
from decimal import Decimal
from math import prod, sqrt
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

from stedc.arrays import solving_dtype
from stedc.cli.errors import CommandError

# Double-precision arrays the size of the matrix: solving and checking a large one peaks near 6.
_COPIES = 8


def entry_type(stored: np.dtype) -> np.dtype:
    """The type in which stored entries are solved."""
    if stored.hasobject:
        raise CommandError(
            "the array has dtype object, and nothing is unpickled: save it with a numeric dtype, "
            "or a sparse matrix with scipy.sparse.save_npz"
        )
    try:
        return solving_dtype(stored)
    except TypeError as error:
        raise CommandError(str(error)) from error


def size_of(shape: tuple[int, ...]) -> str:
    return " x ".join(map(str, shape))


def check_shape(shape: tuple[int, ...], dtype: DTypeLike, matrices: int = 1) -> None:
    """Refuse a shape that is not square, is empty, or does not fit, before it is allocated."""
    if len(shape) < 2:
        raise CommandError(f"not a square matrix: the array has shape {shape}")
    size = size_of(shape)
    if shape[-1] != shape[-2]:
        raise CommandError(f"the matrix is not square: it is {size}")
    if min(shape) < 1:
        raise CommandError(f"the matrix is empty: it is {size}")
    itemsize = np.promote_types(dtype, np.float64).itemsize
    check_memory(f"a {size} matrix", matrices * prod(shape) * itemsize)


def check_memory(subject: str, nbytes: int) -> None:
    needed, memory = _COPIES * nbytes, memory_bytes()
    if needed > memory:
        raise CommandError(
            f"{subject} is too big for memory: solving and checking it takes about "
            f"{_gibibytes(needed)}, and this machine has {_gibibytes(memory)}"
        )


def hermitian(a: np.ndarray) -> np.ndarray:
    """The Hermitian matrices with a's lower triangles, if a is finite and those to rounding."""
    bad = ~np.isfinite(a)
    if bad.any():
        index = np.unravel_index(bad.argmax(), a.shape)
        raise CommandError(f"{_matrix(index)} is not finite: {_entry(a, index)}")

    n = a.shape[-1]
    adjoint = a.conj().swapaxes(-1, -2)
    largest = np.maximum(abs(a.real), abs(a.imag)).max(axis=(-2, -1), keepdims=True)
    with np.errstate(over="ignore"):  # an infinite difference is over the tolerance too
        bad = abs(a - adjoint) > 10 * sqrt(n) * np.finfo(a.dtype).eps * largest
    if bad.any():
        index = np.unravel_index(bad.argmax(), a.shape)
        mirror = (*index[:-2], index[-1], index[-2])
        kind = "Hermitian" if a.dtype.kind == "c" else "symmetric (Hermitian)"
        clash = "which is not real" if mirror == index else f"but {_entry(a, mirror)}"
        raise CommandError(f"{_matrix(index)} is not {kind}: {_entry(a, index)}, {clash}")

    whole = np.where(np.tri(n, dtype=bool), a, adjoint)
    diagonal = (..., np.arange(n), np.arange(n))
    whole[diagonal] = whole[diagonal].real
    return whole


def _matrix(index: tuple[np.intp, ...]) -> str:
    return f"matrix {list(map(int, index[:-2]))} of the batch" if index[:-2] else "the matrix"


def _entry(a: np.ndarray, index: tuple[np.intp, ...]) -> str:
    return f"row {index[-2] + 1}, column {index[-1] + 1} is {a[index]!s}"


def memory_bytes() -> int:
    """The machine's memory, or its container's limit; the address space if neither is known."""
    limits = [2**48]
    with suppress(AttributeError, ValueError):  # Windows has no sysconf
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    with suppress(OSError, ValueError):  # "max" means no limit
        limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return min(limits)


def _gibibytes(count: int) -> str:
    return f"{Decimal(count) / 2**30:,.1f} GiB"  # a declared size can overflow a float
