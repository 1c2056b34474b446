"""Workspace: none for n <= 32, and otherwise at most three times the input plus 64 MB."""

import numpy as np
import pytest

from stedc import syevd
from stedc.kernels import pieces, runtime
from stedc.reference import matrix, ratios
from tests.reference.checks import assert_contract, assert_ratios


@pytest.mark.parametrize(("batch", "n"), [(40, 3), (40, 32), (2, 32)])
def test_small_matrices_take_one_launch_and_allocate_only_results(launched, monkeypatch, batch, n):
    shapes, empty = [], runtime.empty
    monkeypatch.setattr(runtime, "empty", lambda shape, t: shapes.append(shape) or empty(shape, t))
    syevd(matrix("gaussian", n, batch=batch), device="cuda")
    assert len(launched) == 1
    assert shapes == [(batch, n), (batch, n, n), batch]


def test_pieces_keep_each_matrix_and_its_status_in_place(launched, monkeypatch):
    monkeypatch.setattr(pieces, "piece_length", lambda *_: 2)
    a = matrix("gaussian", 40, batch=5)
    a[3, 5, 2] = np.inf
    w, v, info = syevd(a, device="cuda")
    assert len(launched) == 3
    assert info.tolist() == [0, 0, 0, -1, 0]
    assert_contract(a[info == 0], w[info == 0], v[info == 0])


@pytest.mark.parametrize("vectors", [True, False])
@pytest.mark.parametrize(
    ("batch", "n", "dtype"),
    [
        (3_000_000, 3, "float32"),
        (100_000, 33, "float32"),
        (20_000, 64, "float64"),
        (4000, 129, "float32"),
        (2000, 200, "complex64"),
        (640, 512, "float32"),
        (200, 513, "float64"),
        (8, 2048, "float64"),
        (1, 4097, "float64"),
    ],
)
def test_a_solve_fits_a_pool_of_the_promised_size(gpu, batch, n, dtype, vectors):
    import cupy

    a = matrix("gaussian", n, batch=batch, dtype=dtype, device=gpu)
    results = vectors * a.nbytes + batch * (n * a.real.itemsize + 4) + 3 * 512
    pool = cupy.cuda.MemoryPool()
    pool.set_limit(size=results + (n > 32) * (3 * a.nbytes + 64_000_000))
    with cupy.cuda.using_allocator(pool.malloc):
        w, v, _ = syevd(a, vectors=vectors).check()
    if vectors:
        assert_ratios(residual=ratios.residual(a[-9:], w[-9:], v[-9:]))


def test_a_batch_of_more_than_2_to_the_31_entries(gpu):
    few = matrix("gaussian", 64, batch=1, dtype="float32", device=gpu)
    import cupy

    w, v, _ = syevd(cupy.broadcast_to(few, (2**19 + 3, 64, 64))).check()
    assert (w == w[0]).all()
    assert_contract(few, w[-1:], v[-1:])
