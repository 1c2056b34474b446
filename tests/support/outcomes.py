"""What a route must return for a batch (batch, n, n), with or without vectors or a subset."""

import numpy as np

from stedc.arrays import move
from stedc.constants import OVERFLOWED, SOLVED
from stedc.reference import ratios
from stedc.scaling.powers import largest_part, times_power_of_two
from tests.support.checks import assert_ratios, assert_same_bits, host


@np.errstate(over="ignore")
def scaled(a, exponents):
    """Each matrix or spectrum times its own power of two, rounded once."""
    return times_power_of_two(a, np.reshape(exponents, (-1, *[1] * (a.ndim - 1))))


def normalized(a):
    """Host matrices in double precision with parts below 1, and the exponents that undo that."""
    exponents = np.frexp(largest_part(a).max(axis=(1, 2)))[1]
    return scaled(ratios.widen(a), -exponents), exponents


def spectrum(a, exponent=0):
    """LAPACK's, times 2**exponent. Entries far below rounding are dropped: they mislead sterf."""
    wide, exponents = normalized(a)
    return scaled(np.linalg.eigvalsh(np.where(abs(wide) < 2.0**-80, 0, wide)), exponents + exponent)


def assert_pairs(a, w, v):
    """Ascending, orthonormal eigenpairs, judged where they live. That bounds the error of w too."""
    assert (w[:, :-1] <= w[:, 1:]).all(), "the eigenvalues do not ascend"
    if v is not None:
        # `residual` counts in units of the number of pairs, and the contract in units of n.
        residual = ratios.residual(a, w, v) * (w.shape[1] / a.shape[1])
        assert_ratios(residual=residual, orthogonality=ratios.orthogonality(v))


def assert_solved(route, a, solution, expected=None, columns=None):
    """The accuracy contract. `expected` is the whole spectrum, by default LAPACK's."""
    (w, v, info), (batch, n, _) = solution, a.shape
    columns = columns or route.columns(n)
    k = columns.stop - columns.start
    assert not host(info).any(), f"n = {n}: info is {host(info)}"
    assert w.shape == (batch, k) and (v.shape == (batch, n, k) if route.vectors else v is None)
    assert_pairs(move(a, route.device), w, v)
    expected = spectrum(host(a)) if expected is None else expected
    whole = expected.astype(w.dtype)
    whole[:, columns] = host(w)
    assert_ratios(eigenvalue_error=ratios.eigenvalue_error(whole, expected))


def assert_solves(route, a, expected=None):
    solution = route.solve(a)
    assert_solved(route, a, solution, expected)
    return solution


def assert_failed(solution, status):
    w, v, info = map(host, solution)
    assert (info == status).all(), f"info is {info}"
    assert np.isnan(w).all() and (v is None or np.isnan(v).all())


def assert_right_at_any_scale(route, a):
    """Finite host matrices overflow, or else solve as well as their norms allow. Returns `info`."""
    limits, n = np.finfo(a.dtype), a.shape[1]
    solution = route.solve(a)
    info, (wide, exponents) = host(solution.info), normalized(a)
    # In halves, since these could overflow in double precision too.
    half_w, half_max = spectrum(a, -1), float(limits.max) / 2
    largest, slack = abs(half_w[:, route.columns(n)]).max(axis=1), 10 * n * float(limits.eps)
    overflowed = info == OVERFLOWED
    assert (overflowed | (info == SOLVED)).all(), f"info is {info}"
    assert overflowed[largest > half_max * (1 + slack)].all(), "an overflow went unreported"
    assert not overflowed[largest < half_max * (1 - slack)].any(), "nothing overflows"
    assert_failed(part(solution, overflowed), OVERFLOWED)

    w, v, _ = part(solution, ~overflowed)
    assert np.isfinite(w).all() and (w[:, :-1] <= w[:, 1:]).all()
    if route.vectors:
        assert_ratios(orthogonality=ratios.orthogonality(v))
    norms = scaled(ratios.norm(wide), exponents)
    normal = (norms == 0) | (limits.tiny <= norms) & (abs(half_w).max(axis=1) <= half_max)
    if (normal := normal & ~overflowed).any():
        there = [move(x, route.device) for x in part(solution, normal)]
        assert_solved(route, a[normal], there, 2 * half_w[normal])
    return info


def part(solution, matrices):
    """Those matrices' results, on the host."""
    return type(solution)(*(None if x is None else host(x)[matrices] for x in solution))


def assert_same_solution(found, expected):
    for x, y in zip(found, expected, strict=True):
        assert (x is None) == (y is None)
        if y is not None:
            assert_same_bits(x, y)
