"""Large NumPy arrays that are solved on the GPU: in pieces, in parts, and checked there."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import stedc
from stedc.gpu import runtime
from stedc.interop import native, overlap
from stedc.reference import matrix


@pytest.fixture
def in_parts(monkeypatch, cuda):
    monkeypatch.setattr(native, "LARGE_FROM", 1)
    monkeypatch.setattr(overlap, "PART_BYTES", 1)
    monkeypatch.setattr(overlap, "PART_MATRICES", 2)


def test_parts_give_what_one_batch_gives(in_parts, launched):
    a = matrix("gaussian", 4, batch=9).reshape(3, 3, 4, 4)[:, ::-1].mT
    a[1, 2, 3, 0] = np.nan
    w, v, info = stedc.syevd(a, device="cuda")
    assert launched.count("solve_in_warp") == 4
    for found, expected in zip((w, v, info), stedc.syevd(a), strict=True):
        assert found.dtype == expected.dtype
        np.testing.assert_allclose(found, expected, atol=1e-13)
    with pytest.raises(ValueError, match=r"infs or NaNs, but does in matrix \(1, 2\)"):
        stedc.eigh(a, lower=False, device="cuda")


@pytest.mark.parametrize("factored", [False, True])
def test_one_b_serves_every_part(in_parts, factored):
    a, b = matrix("gaussian", 4, batch=7), np.diag([1, 2, 3, 4])
    w = stedc.eigvalsh(a, stedc.factor(b) if factored else b, device="cuda")
    np.testing.assert_allclose(w, stedc.eigvalsh(a, b), atol=1e-13)


@pytest.mark.parametrize("view", [np.s_[:], np.s_[::-1, 1:, ::2], np.s_[:1]])
@pytest.mark.parametrize("order", ["C", "F"])
def test_large_copies_keep_every_entry(gpu, order, view):
    x = np.arange(5 * 1201 * 999, dtype=">f8").reshape((5, 1201, 999), order=order)[view]
    there = runtime().to_device(x)
    assert np.array_equal(there.get(), x) and np.array_equal(runtime().to_host(there + 1), x + 1)


def test_large_batches_from_several_threads(gpu):
    a = matrix("gaussian", 48, batch=8).repeat(800, axis=0)

    def error(shift):
        w, v = stedc.eigh(a + shift * np.eye(48), device=gpu)
        return abs(a @ v - v * (w - shift)[:, None]).max()

    with ThreadPoolExecutor(3) as threads:
        assert max(threads.map(error, range(3))) < 1e-12


@pytest.mark.parametrize("n", [4, 40])
def test_a_matrix_function_is_formed_where_it_is_sent(launched, n):
    a = matrix("gaussian", n, batch=2)
    np.testing.assert_allclose(stedc.spectral.exp(a, device="cuda"), stedc.spectral.exp(a), 1e-9)
    assert {"compose", "map_spectrum"} & set(launched)


@pytest.mark.parametrize("where", [(1, 0, 3), (1, 3, 0)])
def test_the_kernels_check_both_triangles_and_b(launched, where):
    a, b = matrix("gaussian", 4, batch=3), np.tile(np.eye(4), (3, 1, 1))
    arrays = [runtime().to_device(x) for x in (a, b)]
    stedc.eigh(*arrays, device="cuda")
    assert launched.count("rescale") == 2
    for name, x in ("b", arrays[1]), ("a", arrays[0]):
        x[where] = np.inf
        with pytest.raises(ValueError, match=f"{name} must not contain .* in matrix 1"):
            stedc.eigh(*arrays, device="cuda")
