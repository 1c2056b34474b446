"""Test matrices by name, built on the device that solves them."""

from difflib import get_close_matches

from numpy.typing import DTypeLike

from stedc.records import Array
from stedc.reference.gallery import lapack_types, leaderboard, rocsolver
from stedc.reference.gallery.builder import Builder, Family, build

_FAMILIES: dict[str, Family] = {
    "gaussian": Builder.normal,
    **rocsolver.FAMILIES,
    **lapack_types.FAMILIES,
    **leaderboard.FAMILIES,
}
NAMES = tuple(_FAMILIES)


def matrix(
    name: str,
    n: int,
    *,
    batch: int | None = None,
    dtype: DTypeLike = "float64",
    seed: int = 0,
    device: str = "cpu",
) -> Array:
    """An exactly Hermitian matrix (n, n), or `batch` of them (batch, n, n).

    `name` is one of `NAMES`. The result is a NumPy array for "cpu" and a CuPy array for "cuda".
    A seed gives the same matrices on each call, but not the same on both devices.
    """
    if name not in _FAMILIES:
        choices = get_close_matches(str(name).lower(), NAMES) or NAMES
        raise ValueError(f"no matrix is named {name!r}: try {', '.join(choices)}")
    return build(_FAMILIES[name], n, batch, dtype, seed, device)
