"""Hypothesis strategies for batches of Hermitian matrices (batch, n, n), on the host.

Large arrays come from a drawn seed, and all that shapes them is drawn. STEDC_SEED and
STEDC_EXAMPLES, a factor on the number of examples, widen the search.
"""

import os

import numpy as np
from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st

from stedc.reference import NAMES, matrix
from tests.support.outcomes import normalized

seeds = st.integers(0, 2**16)
generators = seeds.map(np.random.default_rng)


def examples(count):
    """Run a test on `count` examples, which it draws from its argument `data`."""
    chosen = settings(
        max_examples=count * int(os.environ.get("STEDC_EXAMPLES", "1")),
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    start = seed(int(os.environ.get("STEDC_SEED", "0")))
    return lambda test: start(chosen(given(data=st.data())(test)))


def hermitian(a, dtype):
    """From the lower triangles, so that nothing is rounded twice."""
    below = np.tril(a, -1).astype(dtype)
    whole, i = below + below.mT.conj(), np.arange(a.shape[-1])
    whole[..., i, i] = a[..., i, i].real
    return whole


@st.composite
def families(draw, n, dtype):
    """A matrix of the gallery, with entries below 1."""
    a = matrix(draw(st.sampled_from(NAMES)), n, batch=1, dtype=dtype, seed=draw(seeds))
    return normalized(a)[0].astype(dtype)


@st.composite
def graded(draw, n, dtype):
    """D A D, where D falls, rises, does both or jumps about, by up to the dtype's whole range."""
    ramp, rng = np.linspace(0, 1, n), draw(generators)
    slope = draw(st.sampled_from([ramp, 1 - ramp, abs(2 * ramp - 1), 1 - abs(2 * ramp - 1)]))
    slope = rng.permutation(slope) if draw(st.booleans()) else slope
    limits = np.finfo(dtype)
    bits = draw(st.integers(1, draw(st.sampled_from([limits.nmant, 120, -limits.minexp]))))
    d = 2.0 ** (-bits * slope)
    return hermitian(draw(families(n, dtype)) * d[:, None] * d, dtype)


@st.composite
def clustered(draw, n, dtype):
    """A few clusters, each from no width to thousands of ulp, in a basis turned by any amount."""
    rng, eps = draw(generators), float(np.finfo(dtype).eps)
    centre = st.sampled_from([1, -1, 0, 0.5, 1 + 8 * eps, eps, eps**0.5])
    centres = draw(st.lists(centre, min_size=1, max_size=4))
    width = draw(st.sampled_from([0, 1, 2, 4, 8, 16, 64, 4096])) * eps
    w = rng.choice(centres, n) + width * rng.uniform(-1, 1, n)
    turn = draw(st.sampled_from([1e3, 1, eps**0.5, 8 * eps, eps]))
    g = matrix("gaussian", n, dtype=np.promote_types(dtype, "d"), seed=draw(seeds))
    q = np.linalg.qr(np.eye(n) + turn * g).Q
    return hermitian((q * w) @ q.conj().T, dtype)[None]


@st.composite
def of_entries(draw, n, dtype, entries):
    """Each part of each entry is 0 or, with either sign, one of a few drawn numbers."""
    rng, values = draw(generators), draw(st.lists(entries, min_size=1, max_size=5))
    shape, density = (2, 1, n, n), draw(st.sampled_from([1, 0.5, 2 / n]))
    signs = rng.choice(draw(st.sampled_from([[1, -1], [1]])), shape)
    real, imaginary = rng.choice(values, shape) * signs * (rng.random(shape) < density)
    return hermitian(real + 1j * imaginary if np.dtype(dtype).kind == "c" else real, dtype)


def magnitudes(dtype, low, high):
    """Numbers from 2**(low - 1) to just below 2**high, evenly in the exponent."""
    last = 1 - float(np.finfo(dtype).epsneg)
    fractions = st.sampled_from([0.5, last]) | st.floats(0.5, last)
    return st.builds(np.ldexp, fractions, st.integers(low, high))


def matrices(n, dtype):
    """Any of the above, with entries of at most about 1."""
    few = of_entries(n, dtype, magnitudes(dtype, -60, 0))
    return families(n, dtype) | graded(n, dtype) | clustered(n, dtype) | few
