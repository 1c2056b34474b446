"""Test matrices by name, built on the device that solves them."""

from difflib import get_close_matches
from functools import partial

import numpy as np
from numpy.typing import DTypeLike

from stedc.records import Array
from stedc.reference.gallery import lapack_types, leaderboard, rocsolver
from stedc.reference.gallery.builder import build, new_builder
from stedc.reference.gallery.family import Family, family

_FAMILIES: dict[str, Family] = {
    "gaussian": family(lambda b: b.normal()),
    **rocsolver.FAMILIES,
    **lapack_types.FAMILIES,
    **leaderboard.FAMILIES,
}
NAMES = tuple(_FAMILIES)
WITH_SPECTRUM = tuple(name for name, x in _FAMILIES.items() if x.spectrum)


def matrix(
    name: str,
    n: int,
    *,
    batch: int | None = None,
    dtype: DTypeLike = "float64",
    seed: int = 0,
    device: str = "cpu",
    **parameters: float,
) -> Array:
    """An exactly Hermitian matrix (n, n), or `batch` of them (batch, n, n).

    `name` is one of `NAMES`. The result is a NumPy array for "cpu" and a CuPy array for "cuda".
    A seed gives the same matrices on each call, but not the same on both devices.

    `parameters` are the family's own: `glue` and `block` for glued Wilkinson matrices, `d` and `e`
    for Toeplitz, `smallest` or `decades` for a spectrum or a grading, and `bandwidth` for a band.
    """
    make, b = _family(name, parameters).make, new_builder(n, batch, dtype, seed, device)
    with np.errstate(over="ignore", invalid="ignore"):
        a = build(partial(make, **parameters), b)
    if parameters and not b.xp.isfinite(a).all():
        raise ValueError(f"with {parameters}, the entries of {name} overflow {b.dtype}")
    return a[0] if batch is None else a


def spectrum(
    name: str,
    n: int,
    *,
    batch: int | None = None,
    dtype: DTypeLike = "float64",
    seed: int = 0,
    device: str = "cpu",
    **parameters: float,
) -> Array:
    """The exact eigenvalues (n,) or (batch, n) of `matrix` with the same arguments, ascending.

    They are a float64 NumPy array, and belong to the matrix before its entries were rounded.
    Raises ValueError for a family whose spectrum is neither planted nor known in closed form.
    """
    known, b = _family(name, parameters).spectrum, new_builder(n, batch, dtype, seed, device)
    if known is None:
        others = ", ".join(WITH_SPECTRUM)
        raise ValueError(f"the spectrum of {name} is not known exactly, but those of {others} are")
    w = np.sort(np.broadcast_to(known(b, **parameters) if n else [], (b.batch, n)))
    return np.ascontiguousarray(w[0] if batch is None else w)


def _family(name: str, parameters: dict[str, float]) -> Family:
    if name not in _FAMILIES:
        choices = get_close_matches(str(name).lower(), NAMES) or NAMES
        raise ValueError(f"no matrix is named {name!r}: try {', '.join(choices)}")
    _FAMILIES[name].check(name, parameters)
    return _FAMILIES[name]
