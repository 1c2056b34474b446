"""Entries that are huge, tiny, not finite or in half precision, on every route."""

import numpy as np
import pytest

from stedc.constants import NOT_FINITE, OVERFLOWED, SOLVED
from stedc.reference import matrix
from tests.support.outcomes import (
    assert_failed,
    assert_right_at_any_scale,
    assert_same_solution,
    assert_solved,
    assert_solves,
    part,
    scaled,
)
from tests.support.routes import STAND_IN, each_route


def affordable(route, n):
    """How many matrices of order n a test may solve."""
    if route.on_gpu:
        return min(64 if route.slow else 600, 2**20 // n**2)
    return 5 if route.slow else int(np.clip(2**14 // n**2, 8, 300))


def spread(values, count):
    """All of `values`, or `count` of them from the first to the last."""
    return np.array(values)[np.unique(np.linspace(0, len(values) - 1, count).astype(int))]


@each_route("float32", "float64", "complex64", "complex128")
@pytest.mark.sampled(every=7)
def test_one_matrix_over_the_whole_exponent_range(route, dtype):
    """rocm-libraries 10646"""
    limits = np.finfo(dtype)
    for n in route.orders(dtype, 150):
        # The entries stay finite at the largest exponent, and the top eigenvalue does not.
        a = route.fit(0.75 + matrix("uniform", n, dtype=dtype) / 8)[None]
        edge = limits.minexp + 1 - np.frexp(np.linalg.norm(a[0], 1))[1]  # the least normal norm
        every = range(limits.minexp - limits.nmant, limits.maxexp + 1)
        exponents = np.append([edge, edge - 3], spread(every, affordable(route, n) - 2))
        info = assert_right_at_any_scale(route, scaled(a, exponents))
        assert info[0] == SOLVED and (route.subset or info[-1] == OVERFLOWED)


@each_route("float32", "float64", "complex64")
@pytest.mark.sampled(every=11)
def test_one_entry_that_is_not_finite(route, dtype):
    """numpy 20280, LAPACK 1389 and 1403. Every place is tried where that is affordable."""
    for n in route.orders(dtype, 1, 2, 150):
        rows, columns = np.nonzero(route.fit(np.tri(n)))
        places = spread([*zip(rows, columns, strict=True)], affordable(route, n) - 3)
        places = np.append(places, [[n - 1, columns[rows == n - 1][0]]], axis=0)
        healthy = route.fit(matrix("gaussian", n, batch=len(places) + 2, dtype=dtype))
        a, ends = healthy.copy(), [0, -1]
        for k, (i, j) in enumerate(places):
            target = a.imag if a.dtype.kind == "c" and i != j and k % 2 else a.real
            target[k + 1, i, j] = [np.nan, np.inf, -np.inf][k % 3]
        found = route.solve(a)
        assert_failed(part(found, slice(1, -1)), NOT_FINITE)
        assert_same_solution(part(found, ends), part(route.solve(healthy), ends))
        assert not part(found, ends).info.any()
        if route.is_dense and not (route.slow and STAND_IN):
            upper = route.solve(np.ascontiguousarray(a.mT), lower=False)
            assert_failed(part(upper, slice(1, -1)), NOT_FINITE)


@each_route("float32", "complex128", where=lambda route: route.is_dense)
@pytest.mark.sampled(every=3)
def test_nan_in_the_other_triangle(route, dtype):
    """scipy 12542"""
    for n in route.orders(dtype, 150):
        a = matrix("gaussian", n, batch=1, dtype=dtype)
        for lower, read in (True, np.tri(n, dtype=bool)), (False, np.tri(n, dtype=bool).T):
            found = route.solve(np.where(read, a, np.nan), lower=lower)
            assert_same_solution(found, route.solve(a, lower=lower))
            assert_solved(route, a, found)


@each_route("float32", "float64", where=lambda route: not route.slow)
def test_a_coupling_whose_fourth_power_is_subnormal(route, dtype):
    """LAPACK's sterf has returned -0.5 and 1 here, for 0.25 ∓ 0.79."""
    a, w = np.zeros((1, route.n, route.n), dtype), np.zeros((1, route.n))
    e = 1.054 * {"float32": 1e-11, "float64": 1e-81}[dtype]
    a[0, :3, :3] = [[0, e, 0], [e, 0.5, 0.75], [0, 0.75, 0]]
    w[0, [0, -1]] = 0.25 + np.hypot(0.25, 0.75) * np.array([-1, 1])
    assert_solves(route, a, w)


@each_route("float32", where=lambda route: not route.slow)
def test_a_diagonal_that_spans_the_range_ascends(route, dtype):
    d = np.resize(np.float32([3e-19, 1e38, 1e-19, -2e-19, 0]), (1, route.n))
    assert_solves(route, d[:, None] * np.eye(route.n, dtype=dtype), np.sort(d))


@each_route("float16")
def test_half_precision_near_its_largest_number(route, dtype):
    """jax 5593"""
    a = route.fit((6e4 * matrix("uniform", route.n, batch=1)).astype(dtype))
    found = route.solve(a)
    assert found.w.dtype == np.float32
    assert_solved(route, a.astype(np.float32), found)
