"""The back-transformation with the eigenvectors in the tensor cores' accumulators."""

import numpy as np
import pytest

from stedc.arrays import move
from stedc.gpu import runtime
from stedc.kernels.tridiag.one_stage.chunks import reflect_chunks
from stedc.kernels.tuning.h100 import H100
from stedc.kernels.tuning.layouts import HeldSlab, SplitSlab
from stedc.reference import matrix
from stedc.tridiag.householder import householder
from tests.support.checks import host

pytestmark = pytest.mark.usefixtures("tiles")
SMALL = dict.fromkeys("dD", HeldSlab(down=2, across=2, tiles=8, each=2, sharing=1))
SMALL["f"] = SplitSlab(down=2, strips=2, sharing=1)


def reflectors(columns, offset):
    """(v^H by rows, tau) for those columns (batch, n, n). The rows that are none hold NaN."""
    batch, n, _ = columns.shape
    rows, tau = np.full_like(columns, np.nan), np.full((batch, n), np.nan, columns.dtype)
    for k in range(n - offset):
        v, tau[:, k], _ = householder(columns[:, k, k + offset :].copy())
        rows[:, k, : k + offset], rows[:, k, k + offset :] = 0, v.conj()
    return rows, tau


def assert_reflects(columns, slab, offset=1, width=19):
    (batch, n, _), (rows, tau) = columns.shape, reflectors(columns, offset)
    if slab.shared_bytes(columns.itemsize) > runtime().device().shared_bytes:
        pytest.skip("this GPU has too little shared memory")
    padded = np.random.default_rng(0).standard_normal((batch, n + 3, 2 * width))
    padded[:, :, 0] = 1
    padded = (padded * 2.0 ** (np.arange(2 * width) % 7 * 30 - 90)).astype(columns.real.dtype)
    wide = np.result_type(columns, np.longdouble)
    expected = padded[:, :n, ::2].astype(wide)
    for k in reversed(range(n - offset)):
        h = rows[:, k, None].astype(wide)
        expected -= tau[:, k, None, None] * h.mT.conj() * (h @ expected)
    z = move(padded, "cuda")[:, :n, ::2]
    found = host(reflect_chunks(move(rows, "cuda"), move(tau, "cuda"), z, slab, offset))
    errors = np.linalg.norm(found - expected, axis=1) / np.linalg.norm(expected, axis=1)
    assert errors.max() <= (4 + n**0.5) * np.finfo(columns.dtype).eps


@pytest.mark.parametrize("dtype", SMALL)
@pytest.mark.parametrize(("n", "offset"), [(2, 1), (33, 1), (33, 0), (66, 1), (113, 0), (128, 1)])
def test_every_shape_of_the_last_chunk_and_stripe(either_order, dtype, n, offset):
    assert_reflects(matrix("gaussian", n, batch=2, dtype=dtype), SMALL[dtype], offset, width=67)


@pytest.mark.parametrize("dtype", SMALL)
def test_nearly_parallel_reflectors_and_identities(dtype):
    columns = 1 + 1e-6 * matrix("gaussian", 125, batch=2, dtype=dtype)
    columns[1, ::3] = np.eye(125, k=1)[::3]
    assert_reflects(columns, SMALL[dtype])


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("dtype", "slab"), [(dtype, x) for dtype, own in H100.held_slabs.items() for x in own]
)
@pytest.mark.parametrize("short", [0, 27])
def test_the_layouts_of_an_h100(dtype, slab, short):
    assert_reflects(matrix("gaussian", slab.height - short, batch=1, dtype=dtype), slab)
