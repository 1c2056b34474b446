"""SciPy's two ways of storing a band matrix, and the solver's one.

With b = 1, where * is never read:

    SciPy, upper        SciPy, lower        the solver
     *  a01 a12         a00 a11 a22         a00 a10
    a00 a11 a22         a10 a21  *          a11 a21
                                            a22  *
"""

from stedc.arrays import namespace
from stedc.records import Array


def by_columns(a_band: Array, lower: bool) -> Array:
    """SciPy's (batch, b + 1, n) as the solver's (batch, n, min(b + 1, n)).

    Entries only move, so upper storage gives the transposed matrix, which is the conjugate.
    """
    xp, (_, width, n) = namespace(a_band), a_band.shape
    if lower:
        return xp.ascontiguousarray(a_band[:, :n].swapaxes(1, 2))
    i, k = xp.arange(n)[:, None], xp.arange(min(width, n))
    return xp.ascontiguousarray(a_band[:, width - 1 - k, xp.minimum(i + k, n - 1)])


def lower_triangles(band: Array) -> Array:
    """The solver's band (batch, n, b + 1) as (batch, n, n), with zeros above the diagonal."""
    n, width = band.shape[1:]
    return lower_triangles_of([band[:, : n - k, k] for k in range(min(width, n))])


def lower_triangles_of(diagonals: list[Array]) -> Array:
    """The same from the diagonal (batch, n) and those below it, each one entry shorter."""
    batch, n = diagonals[0].shape
    flat = namespace(diagonals[0]).zeros((batch, n * n), diagonals[0].dtype)
    for k, diagonal in enumerate(diagonals):
        flat[:, k * n :: n + 1] = diagonal
    return flat.reshape(batch, n, n)


def rises(band: Array) -> Array:
    """Whether the rows in the second half of each band are over twice those in the first."""
    xp, (_, n, width), half = namespace(band), band.shape, band.shape[1] // 2
    sizes = abs(band[:, :, 0].real)
    if width > 1:  # the diagonal may be zero
        sizes[:, :-1] = xp.maximum(sizes[:, :-1], abs(band[:, :-1, 1]))
        sizes[:, 1:] = xp.maximum(sizes[:, 1:], abs(band[:, :-1, 1]))
    exponents = xp.frexp(sizes)[1]
    return (exponents[:, n - half :] - exponents[:, :half]).sum(axis=1) > half


def mirrored(band: Array) -> Array:
    """The bands with their rows and columns in reverse. Entries only move, as in `by_columns`."""
    xp, (_, n, width) = namespace(band), band.shape
    i, k = xp.arange(n)[:, None], xp.arange(width)
    return band[:, xp.maximum(n - 1 - i - k, 0), k]
