"""Properties that hold for every matrix, searched by Hypothesis on NumPy and on the kernels."""

import numpy as np
import pytest
from hypothesis import strategies as st

from stedc.constants import SOLVED
from stedc.reference import ratios
from tests.support import strategies
from tests.support.checks import DTYPES, REAL, assert_same_bits, host
from tests.support.outcomes import (
    assert_right_at_any_scale,
    assert_solved,
    assert_solves,
    normalized,
    scaled,
    spectrum,
)
from tests.support.strategies import examples, generators, magnitudes, matrices, of_entries

NAMES = ["cpu-one_stage", "cpu-two_stage", "cpu-tridiagonal", "cuda-warp_3", "cuda-warp_16"]
NAMES += ["cuda-block_32", "cuda-fused_tree", "cuda-subset", "cuda-tridiagonal"]

pytestmark = pytest.mark.parametrize("route", NAMES, indirect=True)


def problems(route):
    """(n, dtype)"""
    orders = range(route.n, route.holds.start - 1, -1)
    return st.tuples(st.sampled_from(orders), st.sampled_from(DTYPES if route.is_dense else REAL))


def unit_matrix(data, route, n, dtype):
    """Any matrix for the route. Its largest part is in [½, 1), or 0."""
    return normalized(route.fit(data.draw(matrices(n, dtype))))[0].astype(dtype)


@examples(8)
@pytest.mark.sampled(every=2)
def test_a_power_of_two_changes_only_the_exponents(route, data):
    n, dtype = data.draw(problems(route))
    limits = np.finfo(dtype)
    k = data.draw(st.integers(limits.minexp + 1, limits.maxexp - 7))
    far = scaled(unit_matrix(data, route, n, dtype), k)
    w, v, _ = map(host, assert_solves(route, np.concatenate([scaled(far, -k), far])))
    assert_same_bits(v[1], v[0])
    # Whichever of the two is the smaller may have been rounded to subnormals.
    small, large = (w[1:], w[:1]) if k < 0 else (w[:1], w[1:])
    assert_same_bits(small, scaled(large, -abs(k)))


@examples(8)
def test_a_shift_moves_every_eigenvalue(route, data):
    n, dtype = data.draw(problems(route))
    a = unit_matrix(data, route, n, dtype)
    w = spectrum(a)
    # By an eigenvalue, which leaves the matrix singular, or by enough to drown it.
    shift = data.draw(st.sampled_from(-w[0]) | magnitudes(dtype, -10, np.finfo(dtype).nmant + 3))
    shifted = (a + shift * np.eye(n)).astype(dtype)
    found = route.solve(shifted)
    if ratios.norm(shifted) >= np.finfo(dtype).tiny:
        assert_solved(route, shifted, found)
    bound = ratios.LIMIT * n * np.finfo(dtype).eps * (abs(w).max() + abs(shift))
    assert abs(host(found.w) - (w + shift)[:, route.columns(n)]).max() <= bound


@examples(8)
def test_a_permutation_with_signs_keeps_the_spectrum(route, data):
    n, dtype = data.draw(problems(route))
    a, rng = unit_matrix(data, route, n, dtype), data.draw(generators)
    order = rng.permutation(n) if route.is_dense else np.arange(n)[::-1]
    signs = rng.choice([1, -1, 1j, -1j] if a.dtype.kind == "c" else [1, -1], n).astype(dtype)
    assert_solves(route, (a * signs[:, None] * signs.conj())[:, order][:, :, order], spectrum(a))


@examples(8)
def test_a_direct_sum_has_the_spectra_of_its_blocks(route, data):
    """The blocks differ in size by any factor, or are copies. A dense route gets them shuffled."""
    n, dtype = data.draw(problems(route))
    a, spectra, start, block = np.zeros((1, n, n), dtype), [], 0, None
    while start < n:
        if block is None or start + block.shape[1] > n or data.draw(st.booleans()):
            size = data.draw(st.integers(min(n - start, -(-n // 6)), n - start))
            exponent = data.draw(st.integers(np.finfo(dtype).minexp, 0)) if start else 0
            block = scaled(unit_matrix(data, route, size, dtype), exponent)
        rows = slice(start, start + block.shape[1])
        a[:, rows, rows], start = block, rows.stop
        spectra.append(spectrum(block))
    if route.is_dense and data.draw(st.booleans()):
        order = data.draw(generators).permutation(n)
        a = a[:, order][:, :, order]
    wide, exponent = normalized(a)  # the first block may be zero
    assert_solves(route, wide.astype(dtype), scaled(np.sort(np.hstack(spectra)), -exponent))


@examples(8)
def test_graded_and_clustered(route, data):
    n, dtype = data.draw(problems(route))
    a = np.concatenate([data.draw(x(n, dtype)) for x in (strategies.graded, strategies.clustered)])
    assert (assert_right_at_any_scale(route, route.fit(a)) == SOLVED).all()


@examples(8)
def test_subnormal_entries(route, data):
    """Alone, beside the least normal numbers, and beside numbers of any size."""
    n, dtype = data.draw(problems(route))
    limits = np.finfo(dtype)
    top = data.draw(st.sampled_from([limits.minexp + 3, limits.minexp, limits.maxexp - 7]))
    entries = magnitudes(dtype, limits.minexp - limits.nmant + 1, limits.minexp)
    a = data.draw(of_entries(n, dtype, entries | magnitudes(dtype, limits.minexp, top)))
    assert (assert_right_at_any_scale(route, route.fit(a)) == SOLVED).all()


@examples(8)
def test_entries_near_overflow(route, data):
    """Both those that leave the spectrum finite and those that do not, beside small ones."""
    n, dtype = data.draw(problems(route))
    limits = np.finfo(dtype)
    entries = magnitudes(dtype, limits.maxexp - 6, limits.maxexp)
    a = data.draw(of_entries(n, dtype, entries | magnitudes(dtype, limits.minexp, limits.maxexp)))
    a = np.concatenate([a, scaled(unit_matrix(data, route, n, dtype), limits.maxexp)])
    assert_right_at_any_scale(route, route.fit(a))
