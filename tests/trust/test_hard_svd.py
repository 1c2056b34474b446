"""Matrices that have failed other SVDs, and hard entries and surroundings, on every route."""

import os
import re

import numpy as np
import pytest

from stedc import gesdd
from stedc.arrays import move, namespace
from stedc.constants import NOT_FINITE, OVERFLOWED, SOLVED
from stedc.gpu import runtime
from stedc.kernels.launch import batching, cublas
from stedc.kernels.launch.tracing import TracedArray
from stedc.kernels.stages import cuda_stages
from stedc.kernels.tuning.h100 import H100
from stedc.reference import ratios
from stedc.reference.contract import singular
from stedc.svd_pipeline import WantedTriplets, solve_svd
from tests.support.cards import SM_90
from tests.support.checks import assert_ratios, assert_same_solution, assert_svd, host
from tests.support.outcomes import normalized, part, scaled
from tests.support.surroundings import captured
from tests.support.svd_routes import each_svd_route, gaussian


def unitary(dtype, *shape):
    return np.linalg.qr(gaussian(np.promote_types(dtype, "float64"), *shape))[0]


def assert_failed(solution, status):
    *results, info = solution
    assert (info == status).all(), f"info is {info}"
    assert all(x is None or np.isnan(x).all() for x in results)


def shapes(route):
    """A tiny one, and a square and a wide one of the route's order; on a GPU, larger ones too."""
    large = [(150, 150), (700, 140)] * route.on_gpu
    return [(route.n, route.n), *[(4, 3), (route.n, route.n + 9)] * (not route.slow), *large]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("n", [129, 160, 400])
@pytest.mark.sampled(every=12)
def test_a_tall_matrix_near_a_cyclic_shift(device, n, dtype):
    """Each reflector of its QR factorisation swaps a row with the next."""
    for noise in np.ones(n), np.random.default_rng(0).standard_normal(n):
        first = np.finfo(dtype).eps ** 0.5 * noise + np.eye(n)[-1]
        square = np.linalg.qr(np.column_stack([first, np.eye(n, n - 1)]))[0]
        a = np.vstack([square, square[:1]]).astype(dtype)[None]
        u, s, vh, _ = gesdd(a, device=device)
        assert_svd(a, u, s, vh)
        assert ratios.orthogonality(u).max() <= 2


@each_svd_route("float64", "float32")
@pytest.mark.sampled(every=9)
def test_standardised_one_hot_codes(svd_route, dtype):
    """LAPACK 672: gesdd fails to converge on about 1 in 170. Rows of zeros even out the batch."""
    classes, rng = svd_route.order(150) + 1, np.random.default_rng(0)
    counts = rng.geometric(0.3, (svd_route.count(200, 1), classes))
    a = np.zeros((len(counts), counts.sum(axis=1).max(), classes - 1), dtype)
    for one, each in zip(a, counts, strict=True):
        codes = np.repeat(np.eye(classes), each, axis=0)[:, 1:]
        one[: len(codes)] = (codes - codes.mean(axis=0)) / codes.std(axis=0)
    svd_route.assert_solves(a)


@each_svd_route("float32", "float64")
@pytest.mark.sampled(every=9)
def test_singular_values_that_are_all_nearly_one(svd_route, dtype):
    """LAPACK 255: a bidiagonal identity plus a few eps of noise, and an orthogonal matrix."""
    n, sizes = svd_route.order(200), np.linspace(30, 2, svd_route.count(29))[:, None, None]
    noise = np.triu(np.tril(gaussian(dtype, len(sizes), n, n), 1)) * sizes * np.finfo(dtype).eps
    svd_route.assert_solves(
        np.concatenate([np.eye(n) + noise, unitary(dtype, 1, n, n)], dtype=dtype)
    )


@each_svd_route("complex128", "float32")
@pytest.mark.sampled(every=9)
def test_a_two_site_tensor_whose_weights_fall_in_groups_of_four(svd_route, dtype):
    """scipy 10032"""
    n = svd_route.order(120)
    d = np.sqrt(np.logspace(0, -30, -(-n // 4))).repeat(4)[:n]
    svd_route.assert_solves(
        (d[:, None] * unitary(dtype, svd_route.count(32), n, n) * d).astype(dtype)
    )


@each_svd_route("float32", "complex128")
@pytest.mark.sampled(every=5)
def test_zero_and_a_corner_of_rank_one(svd_route, dtype):
    """ITensors.jl 1753, pytorch 136085"""
    for m, n in (16, 4), (26, 13), (13, 26), (svd_route.n, svd_route.n):
        a = np.zeros((2, m, n), dtype)
        a[1, :3, :2] = gaussian(dtype, 3, 1) * gaussian(dtype, 1, 2)
        svd_route.assert_solves(a)


@each_svd_route("float64", "float32", where=lambda route: route.form != "subset")
@pytest.mark.sampled(every=5)
def test_a_column_that_is_the_sum_of_the_others(svd_route, dtype):
    """humpday 391: through AᴴA, the last singular value is √eps of the first."""
    for m, n in (3, 3), (5, 3), (svd_route.n, svd_route.n):
        a = np.round(9 * gaussian(dtype, svd_route.count(100), m, n))
        a[:, :, -1] = a[:, :, :-1].sum(axis=2)
        s = host(svd_route.assert_solves(a).s)
        assert (s[:, -1] <= 4 * np.finfo(dtype).eps * s[:, 0]).all()


@each_svd_route("float32", "complex128")
@pytest.mark.sampled(every=9)
def test_one_entry_that_is_not_finite_fails_its_matrix_alone(svd_route, dtype):
    """numpy 32591"""
    for m, n in shapes(svd_route):
        places = np.linspace(m * n - 1, 0, svd_route.count(50, 3)).astype(int)
        healthy = gaussian(dtype, len(places) + 1, m, n)
        a = healthy.copy()
        for k, place in enumerate(places):
            target = a.imag if a.dtype.kind == "c" and k % 2 else a.real
            target[k, *divmod(place, n)] = [np.inf, np.nan, -np.inf][k % 3]
        found, last = svd_route.solve(a), slice(-1, None)
        assert_failed(part(found, slice(-1)), NOT_FINITE)
        assert_same_solution(part(found, last), part(svd_route.solve(healthy), last))
        svd_route.assert_solved(a[last], part(found, last))


@each_svd_route("float32", "complex128", "float64", "complex64")
@pytest.mark.sampled(every=17)
def test_one_matrix_over_the_whole_exponent_range(svd_route, dtype):
    limits = np.finfo(dtype)
    for m, n in shapes(svd_route):
        # The entries stay finite at the largest exponent, and the top singular value does not.
        one = (0.75 + np.tanh(gaussian(dtype, 1, m, n).real) / 8).astype(dtype)
        edge = limits.minexp + 1 - np.frexp(np.linalg.norm(one[0], 1))[1]  # the least normal norm
        every = np.linspace(limits.minexp - limits.nmant, limits.maxexp - 9, svd_route.count(60, 4))
        a = scaled(
            one * (1j if one.dtype.kind == "c" else 1), [edge, *every.astype(int), limits.maxexp]
        )
        solution, (wide, exponents) = svd_route.solve(a), normalized(a)
        info = host(solution.info)
        first, _ = svd_route.subset(a) or (0, None)
        overflows = scaled(np.linalg.svdvals(wide)[:, first], exponents) > limits.max
        assert (info == np.where(overflows, OVERFLOWED, SOLVED)).all() and not overflows[0]
        assert_failed(part(solution, overflows), OVERFLOWED)

        u, s, vh, _ = part(solution, ~overflows)
        assert np.isfinite(s).all()
        if u is not None:
            assert_ratios(
                orthogonality=singular.vector_ratios(a[~overflows], u, s, vh)["orthogonality"]
            )
        normal = (scaled(ratios.norm(wide), exponents) >= limits.tiny) & ~overflows
        svd_route.assert_solved(a[normal], part(solution, normal))


@each_svd_route("float32", "complex64", where=lambda route: route.device == "cuda")
@pytest.mark.sampled(every=20)
def test_what_new_memory_held_changes_no_bit(svd_route, dtype, filling_new_memory):
    for shape in shapes(svd_route):
        a = gaussian(dtype, 1, *shape)
        filling_new_memory(255)
        found = svd_route.assert_solves(a)
        filling_new_memory(0)
        assert_same_solution(svd_route.solve(a), found)


@each_svd_route("complex64", where=lambda route: route.device == "cuda")
def test_a_graph_replays_the_eager_bits(cupy, svd_route, dtype):
    for shape in shapes(svd_route):
        with cupy.cuda.Stream(non_blocking=True) as stream:
            a = cupy.zeros((1, *shape), dtype)
            graph, found, _pool = captured(cupy, lambda a=a: svd_route.solve(a))
            # Little deflates in the first, and nearly everything in the second.
            for case in gaussian(dtype, *a.shape), np.ones(a.shape, dtype):
                a[...] = cupy.asarray(case)
                graph.launch(stream)
                assert_same_solution(found, svd_route.assert_solves(a))


@pytest.mark.parametrize("shape", [(1000, 60, 3), (8716, 3, 2), (70_000, 3, 3), (66_000, 17, 35)])
@pytest.mark.parametrize("full", [False, True])
def test_gpu_batches_of_many_small_matrices(gpu, shape, full):
    """pytorch 86234, 41306"""
    a = move(gaussian("float32", *shape), gpu)
    u, s, vh, _ = gesdd(a, full_matrices=full).check()
    assert_ratios(**singular.vector_ratios(a, u, s, vh))
    assert_svd(a[-1000:], u[-1000:], s[-1000:], vh[-1000:])


@pytest.mark.skipif("PYTEST_XDIST_WORKER" in os.environ, reason="takes 50 GB: run it without -n")
@pytest.mark.parametrize(("batched", "n"), [(True, 16), (False, 24), (False, 256)])
def test_gpu_inputs_of_more_than_2_to_the_31_entries(cupy, batched, n):
    """Copies of 1021 rows, or of 1021 matrices. A wrapped offset would meet other entries."""
    period = gaussian("float32", 1021, *[n] * (1 + batched))
    a = cupy.empty((copies := 2**31 // period.size + 2, *period.shape), "float32")
    a[...] = cupy.asarray(period)
    try:
        u, s, vh, _ = gesdd(a.reshape(-1, *period.shape[1:]), full_matrices=False).check()
    except MemoryError:
        pytest.skip("this GPU has too little memory")
    for i in 0, copies // 2, copies - 1:
        own = slice(1021 * i, 1021 * (i + 1))
        if batched:
            assert_svd(period, u[own], s[own], vh[own])
        else:  # each copy of the rows has the same share of U
            assert_svd(period, u[own] * copies**0.5, s / copies**0.5, vh)


@pytest.mark.parametrize("shape", [(300_000, 10_000), (19_000, 19_000), (2**28, 3, 2)])
def test_a_size_that_does_not_fit_names_the_bytes_needed(one_gigabyte, launched, shape):
    """pytorch 102963, cupy 7611"""
    one = move(np.ones(1, np.float32), "cuda")
    with pytest.raises(MemoryError, match=r"need .* bytes .* are free") as error:
        gesdd(namespace(one).broadcast_to(one, shape), full_matrices=False, device="cuda")
    needed, free = map(int, re.findall(r"\d+", str(error.value).replace(",", "")))
    parts = 4 if len(shape) > 2 else 1  # the stand-in's batch is on the host, and is sent in parts
    assert needed > 4 * np.prod(shape) / parts > free
    assert not launched


@pytest.mark.parametrize("form", ["thin", "values", "full", "subset"])
@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize(
    "shape",
    [
        *[(10**6, 3, 3), (10**5, 60, 3), (10**4, 33, 33), (640, 512, 512), (3, 1500, 1501)],
        *[(1, 2049, 2049), (1, 8192, 8192), (1, 4096, 14_336), (1, 262_144, 256), (1, 10**7, 2)],
        *[(1, 1000, 130), (2, 1000, 300)],
    ],
    ids=str,
)
@pytest.mark.sampled(every=27)
def test_the_workspace_on_an_h100_has_its_stated_bound(cuda, monkeypatch, shape, dtype, form):
    """As docs/svd.md states it. Nothing is allocated."""
    monkeypatch.setattr(runtime(), "device", lambda: SM_90)
    monkeypatch.setattr(runtime(), "blas_workspace", cublas.WORKSPACE)
    (batch, m, n), a = shape, TracedArray.new(shape, dtype)
    wanted = WantedTriplets(form != "values", form == "full", (0, 1) if form == "subset" else None)
    options = wanted, cuda_stages(H100)
    schedule = batching.schedule.__wrapped__(solve_svd, batching.specs_of([a]), options, SM_90)
    entries = batch * (max(m, n) ** 2 if form == "full" else m * n)
    assert schedule.workspace_bytes <= 6 * entries * a.dtype.itemsize + 70_000_000
