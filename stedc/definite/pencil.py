"""From a pencil to a standard problem C y = λ y, and back, where B = Uᴴ U.

type   problem         C            v        normalised as
1      A v = λ B v     U⁻ᴴ A U⁻¹    U⁻¹ y    Vᴴ B V = I
2      A B v = λ v     U A Uᴴ       U⁻¹ y    Vᴴ B V = I
3      B A v = λ v     U A Uᴴ       Uᴴ y     Vᴴ B⁻¹ V = I

Whatever comes from B has a batch of 1 or A's. An overflow runs on until `finish_pencil` reports it.
"""

import numpy as np

from stedc.constants import NOT_FINITE, OVERFLOWED, SOLVED
from stedc.definite.cholesky import solve_adjoint, solve_upper
from stedc.records import Array, Cholesky, Scaled
from stedc.scaling.powers import times_power_of_two
from stedc.scaling.scale import hermitian
from stedc.scaling.symmetry import reject
from stedc.status import Solution


@np.errstate(all="ignore")
def standardize(a: Array, u: Array, type: int) -> Array:
    """C for a (batch, n, n), which may be overwritten (LAPACK: sygst, hegst)."""
    if type == 1:
        _divide_both_sides(a, u)
        return hermitian(a, lower=False, overwrite=True)
    # The product's error is small beside A once U is undone, but is not Hermitian. Its Hermitian
    # part keeps that property, and one triangle of it would not.
    c = u @ a @ u.mT.conj()
    c += c.mT.conj()
    c *= 0.5
    return c


def _divide_both_sides(a: Array, u: Array) -> None:
    """U⁻ᴴ A U⁻¹ in place of the upper triangle of A, by halves.

    Two whole substitutions would be simpler. But where B is ill-conditioned they spread their
    rounding over all the pairs, and this keeps it in those of B's weak directions.
    """
    n = a.shape[1]
    if n == 1:
        a[...] = a.real / u.real**2
        return
    top, rest = slice((n + 1) // 2), slice((n + 1) // 2, n)
    _divide_both_sides(a[:, top, top], u[:, top, top])
    half = hermitian(a[:, top, top], lower=False) @ u[:, top, rest] / 2
    rows = solve_adjoint(u[:, top, top], a[:, top, rest]) - half
    update = u[:, top, rest].mT.conj() @ rows
    a[:, rest, rest] -= update + update.mT.conj()
    columns = solve_adjoint(u[:, rest, rest], np.conjugate((rows - half).mT, order="C"))
    a[:, top, rest] = columns.mT.conj()
    _divide_both_sides(a[:, rest, rest], u[:, rest, rest])


@np.errstate(all="ignore")
def recover(v: Array, u: Array, type: int) -> Array:
    """The pencil's eigenvectors from C's, v (batch, n, k), which may be overwritten."""
    return u.mT.conj() @ v if type == 3 else solve_upper(u, v)


@np.errstate(all="ignore")
def finish_pencil(
    solution: Solution, a: Scaled, b: Scaled, factor: Cholesky, type: int
) -> Solution:
    """Undo both scalings, set `info`, and fill the failed matrices with NaN, in place."""
    w, v, info = solution
    np.ldexp(w, (a.exponent - b.exponent if type == 1 else a.exponent + b.exponent)[:, None], out=w)
    finite = np.isfinite(w).all(axis=1)
    if v is not None:
        half, odd = np.divmod((b.exponent if type == 3 else -b.exponent)[:, None, None], 2)
        v[...] = times_power_of_two(v * np.sqrt(1 + odd).astype(w.dtype), half)
        finite &= np.isfinite(v).all(axis=(1, 2))
    status = np.select(
        [
            a.info != SOLVED,
            b.info != SOLVED,
            factor.info != SOLVED,
            (info == NOT_FINITE) | ((info == SOLVED) & ~finite),
        ],
        [a.info, b.info, factor.info, OVERFLOWED],
        info,
    )
    info[...] = SOLVED
    return reject(solution, status)
