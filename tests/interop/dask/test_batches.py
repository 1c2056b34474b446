"""Batches in chunks of whole matrices."""

from collections import Counter
from unittest import mock

import dask
import dask.array as da
import numpy as np
import pytest
import scipy.linalg

import stedc
from experiments.harness.task_sizes import TaskSizes
from stedc.interop.dask import batches
from stedc.reference import matrix, ratios
from tests.support.checks import DTYPES, assert_contract, assert_ratios, assert_same_bits
from tests.support.pencils import assert_pencil

N = 6


def chunked(a, *sizes):
    return da.from_array(a, chunks=(*sizes, -1, -1))


def stack(*shape, dtype="float64", name="gaussian"):
    return matrix(name, N, batch=int(np.prod(shape)), dtype=dtype).reshape(*shape, N, N)


def definite(*shape, dtype="float64"):
    return stack(*shape, dtype=dtype, name="uniform") + 2 * N * np.eye(N, dtype=dtype)


@pytest.fixture
def solved(monkeypatch):
    """How often a chunk of each shape has been solved."""
    shapes = Counter()

    def counting(call, chunks, solve=batches.native.solve):
        shapes[chunks[0].shape] += 1
        return solve(call, chunks)

    monkeypatch.setattr(batches, "native", mock.Mock(wraps=batches.native, solve=counting))
    return shapes


@pytest.mark.parametrize("dtype", DTYPES)
def test_each_chunk_is_solved_once_and_only_when_computed(solved, device, dtype):
    a = stack(5, 3, dtype=dtype)
    w, v = stedc.linalg.eigh(chunked(np.triu(a), (2, 3), (3,)), "U", device=device)
    assert not solved
    assert (w.chunks, v.chunks) == (((2, 3), (3,), (N,)), ((2, 3), (3,), (N,), (N,)))
    found = dask.compute(w, v)
    assert solved == {(2, 3, N, N): 1, (3, 3, N, N): 1}
    assert [x.dtype for x in found] == [w.dtype, v.dtype] == [a.real.dtype, a.dtype]
    assert_contract(a, *found)


def test_chunks_visit_the_cuda_kernels(launched):
    stedc.linalg.eigvalsh(chunked(stack(2), 1), device="cuda").compute()
    assert launched == ["solve_in_warp"] * 2


def test_a_slice_solves_only_its_chunks(solved):
    a = stack(9)
    assert_same_bits(
        stedc.linalg.eigvalsh(chunked(a, 4))[8:].compute(), stedc.linalg.eigvalsh(a[8:])
    )
    assert solved == {(1, N, N): 1}


@pytest.mark.parametrize("shape", [(), (0,), (3, 0)])
def test_one_matrix_in_one_chunk_and_empty_batches(shape):
    a = stack(*shape)
    for found, expected in zip(
        dask.compute(*stedc.eigh(da.from_array(a))), stedc.eigh(a), strict=True
    ):
        assert_same_bits(found, expected)


@pytest.mark.parametrize("solve", [stedc.linalg.eigvalsh, stedc.eigvalsh])
@pytest.mark.parametrize("dtype", ["int8", "int64", "float16", "bool"])
def test_other_dtypes_become_what_they_do_without_dask(solve, dtype):
    a = (3 * stack(4)).astype(dtype)
    assert solve(chunked(a, 4)).dtype == solve(a).dtype
    assert_same_bits(solve(chunked(a, 4)).compute(), solve(a))


def test_small_matrices_that_chunks_cut_are_joined():
    a = stack(7)
    w, v = stedc.linalg.eigh(da.from_array(a, chunks=4))
    assert v.numblocks[1:] == (1, 1)
    assert_contract(a, *dask.compute(w, v))


@pytest.mark.parametrize("type", [1, 2, 3])
@pytest.mark.parametrize(
    "b",
    [
        definite(),
        chunked(definite()),
        chunked(definite(5, 1), (1, 4), 1),
        chunked(definite(3, dtype="complex64"), 2),
    ],
    ids=["in memory", "one", "by row", "by column"],
)
def test_pencils_broadcast_across_chunks(b, type):
    a = stack(5, 3)
    w, v = dask.compute(*stedc.eigh(chunked(a, 2, 3), b, type=type))
    b = np.broadcast_to(np.asarray(b), a.shape)
    assert_ratios(residual=ratios.pencil_residual(a, b, w, v, type))
    assert_pencil(a.astype(v.dtype), b.astype(v.dtype), w, v, type)
    np.testing.assert_allclose(
        w, scipy.linalg.eigvalsh(a, b.astype(v.dtype), type=type), atol=1e-12
    )


def test_a_matrix_in_memory_with_a_lazy_b():
    a, b = stack(), definite(4)
    np.testing.assert_allclose(stedc.eigvalsh(a, chunked(b, 3)), stedc.eigvalsh(a, b), atol=1e-14)


def test_a_subset():
    a = stack(4)
    w, v = stedc.eigh(chunked(a, 4), subset_by_index=(1, 2))
    assert (w.shape, v.shape) == ((4, 2), (4, N, 2))
    assert_same_bits(v.compute(), stedc.eigh(a, subset_by_index=(1, 2))[1])


def test_the_input_is_never_overwritten():
    """Dask may run a task again."""
    a = chunked(stack(4), 2).persist()
    dask.compute(stedc.eigh(a, overwrite_a=True), stedc.syevd(a, overwrite_a=True))
    assert_same_bits(a.compute(), stack(4))


def test_a_bad_matrix_is_named_by_its_index_in_the_whole_array():
    a, b = stack(5, 4), definite(5, 4)
    a[3, 2, 4, 1], b[4, 3, 2, 2] = np.nan, -1
    lazy_a, lazy_b = chunked(a, 2, (1, 3)), chunked(b, 3, 2)
    with pytest.raises(np.linalg.LinAlgError, match=r"matrix \(3, 2\) contains NaN"):
        stedc.linalg.eigh(lazy_a).eigenvectors.compute()
    with pytest.raises(ValueError, match=r"a must not contain infs or NaNs.*matrix \(3, 2\)"):
        stedc.eigvalsh(lazy_a, lower=False).compute()
    with pytest.raises(ValueError, match=r"b must not contain infs or NaNs.*matrix \(3, 2\)"):
        stedc.eigvalsh(
            b[3, 2], da.where(np.isnan(a), np.nan, definite()).rechunk(lazy_a.chunks)
        ).compute()
    with pytest.raises(np.linalg.LinAlgError, match=r"matrix \(4, 3\) has a B .* order 3"):
        stedc.eigvalsh(lazy_a, lazy_b, lower=False, check_finite=False).compute()
    with pytest.raises(np.linalg.LinAlgError, match=r"matrix 14 contains NaN"):
        stedc.linalg.eigvalsh(chunked(a.reshape(20, N, N), 4)).compute()


def test_syevd_gives_a_lazy_status_for_each_matrix():
    a = stack(7)
    a[5, 0, 0], a[2, 0, 1] = np.inf, 9
    solution = stedc.syevd(chunked(a, 3), symmetry_atol=1e-9)
    w, info = dask.compute(solution.w, solution.info)
    assert info.tolist() == [0, 0, -2, 0, 0, -1, 0]
    assert np.isnan(w).any(axis=1).tolist() == (info != 0).tolist()
    with pytest.raises(np.linalg.LinAlgError, match=r"matrix 2 is not Hermitian.*2 of 7"):
        solution.check()
    assert stedc.sygvd(chunked(stack(2), 1), -np.eye(N), vectors=False).info.compute().tolist() == [
        1,
        1,
    ]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda a: stedc.linalg.eigh(a[:, 1:]), np.linalg.LinAlgError, r"shape \(4, 5, 6\)"),
        (lambda a: stedc.linalg.eigh(a[0, 0]), np.linalg.LinAlgError, r"shape \(6,\)"),
        (lambda a: stedc.linalg.eigh(a, device="gpu"), ValueError, "device must be"),
        (lambda a: stedc.linalg.eigh(a.astype(str)), TypeError, "dtype"),
        (lambda a: stedc.eigh(a, a[:, 1:, 1:]), ValueError, r"same order.*\(4, 5, 5\)"),
        (lambda a: stedc.eigh(a, a[1:]), ValueError, "broadcast"),
        (lambda a: stedc.eigh(a, subset_by_index=(0, N)), ValueError, "out of bounds"),
        (lambda a: stedc.eigh(a, subset_by_value=(0, 1)), ValueError, "cannot be lazy"),
        (lambda a: stedc.eigh(a, driver="gv"), ValueError, "requires b"),
        (lambda a: stedc.eigh(a, lwoer=True), TypeError, "lwoer"),
        (lambda a: stedc.eigh(a[a[:, 0, 0] > 0]), ValueError, "compute_chunk_sizes"),
    ],
)
def test_a_wrong_call_fails_at_once(call, error, message):
    with pytest.raises(error, match=message):
        call(chunked(stack(4), 2))


def test_zarr_to_zarr_holds_a_few_chunks_at_a_time(solved, tmp_path):
    pytest.importorskip("zarr")
    a, paths = stack(4000), [tmp_path / f"{name}.zarr" for name in "awv"]
    chunked(a, 100).to_zarr(paths[0])
    results = stedc.linalg.eigh(da.from_zarr(paths[0]))
    with TaskSizes() as sizes:
        dask.compute(
            *(x.to_zarr(y, compute=False) for x, y in zip(results, paths[1:], strict=True))
        )
    assert solved == {(100, N, N): 40}
    assert sizes.most_held < a.nbytes / 5
    assert_contract(a, *(da.from_zarr(path).compute() for path in paths[1:]))


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_cupy_chunks_stay_on_the_gpu(cupy, dtype):
    a, b = cupy.asarray(stack(5, dtype=dtype)), cupy.asarray(definite(dtype=dtype))
    w, v = dask.compute(*stedc.linalg.eigh(chunked(a, 2)))
    assert type(w) is type(v) is cupy.ndarray
    assert_contract(a, w, v)
    w, v = dask.compute(*stedc.eigh(chunked(a, 2), b))
    assert_ratios(residual=ratios.pencil_residual(a, b, w, v))
    assert_pencil(a.get(), b.get(), w, v)
    a[3, 1, 0] = np.nan
    with pytest.raises(np.linalg.LinAlgError, match="matrix 3 contains NaN"):
        stedc.linalg.eigvalsh(chunked(a, 2)).compute()
    with pytest.raises(ValueError, match="matrix 3"):
        stedc.eigvalsh(chunked(a, 2)).compute()


def test_matrix_functions_are_lazy_and_name_a_failure_in_the_whole_batch():
    a = definite(2, 3, dtype="float32")
    functions = stedc.spectral.sqrt, stedc.spectral.log
    found = dask.compute(*(function(chunked(a, 1, 2)) for function in functions))
    for x, function in zip(found, functions, strict=True):
        np.testing.assert_allclose(x, function(a), rtol=0, atol=1e-6, strict=True)
    a[1, 2] *= -1
    lazy = stedc.spectral.log(chunked(a, 1, 2))
    with pytest.raises(np.linalg.LinAlgError, match=r"matrix \(1, 2\) .* domain of log"):
        lazy.compute()
