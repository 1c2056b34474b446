"""The solvers and matrix functions under JAX's transformations."""

import os
import subprocess
import sys
from pathlib import Path
from textwrap import dedent
from types import SimpleNamespace

import numpy as np
import pytest

import stedc
from stedc import linalg, spectral
from stedc.arrays import move
from stedc.gpu import runtime
from stedc.reference import matrix
from tests.support.checks import assert_contract, host
from tests.support.derivatives import (
    FUNCTIONS,
    SPECTRUM,
    cluster,
    frechet,
    graded,
    relative_error,
    with_spectrum,
)


@pytest.fixture
def put(jax, jax_device):
    """Sends an array to each device in turn. Meanwhile double precision is on."""
    with jax.enable_x64():
        yield lambda x: jax.device_put(x, jax_device)


@pytest.fixture
def check_grads(jax):
    from jax.test_util import check_grads

    return check_grads


def hermitian(x):
    return (x + x.conj().mT) / 2


def phase_free(w, v, *_):
    return w, v * v[..., :1, :].conj()


def test_jit_and_vmap_give_the_direct_results_where_the_input_lives(jax, put):
    a = matrix("gaussian", 30, batch=4, dtype="complex64").reshape(2, 2, 30, 30)
    given = put(np.moveaxis(np.triu(a), 0, 3))
    mapped = jax.jit(jax.vmap(lambda x: (linalg.eigh(x, "U"), linalg.eigvalsh(x, "U")), 3))
    (w, v), values = mapped(given)
    assert w.devices() == v.devices() == values.devices() == given.devices()
    assert_contract(a, np.asarray(w), np.asarray(v))
    np.testing.assert_array_equal(values, linalg.eigvalsh(put(a), "U"))


@pytest.mark.parametrize("n", [3, 70])
def test_kernels_write_straight_to_the_buffers(jax, cuda, n):
    from stedc.interop.jax.callback import by_addresses

    def buffer(x):
        interface = {"data": (runtime().address(x), False)}
        return SimpleNamespace(shape=x.shape, dtype=x.dtype, __cuda_array_interface__=interface)

    def placed(like, offset):
        memory = runtime().empty(like.nbytes + 512, np.uint8)
        first = -runtime().address(memory) % 256 + offset
        return memory[first : first + like.nbytes].view(like.dtype).reshape(like.shape)

    a = np.ascontiguousarray(matrix("gaussian", n, batch=2, dtype="float32")[:, None])
    call, given = stedc.syevd.settle(a).call, move(a, cuda)
    place = runtime().device().ordinal, runtime().current_stream()
    for offset, is_taken in (16, False), (0, True):
        results = [placed(x, offset) for x in (a[..., 0], a, np.empty((2, 1), np.int32))]
        assert by_addresses(call, list(map(buffer, results)), [buffer(given)], *place) == is_taken
    w, v, info = map(host, results)
    assert not info.any()
    assert_contract(a, w, v)


@pytest.mark.parametrize("n", [3, 20, 200])
def test_a_jitted_solve_on_the_gpu_copies_nothing(jax, cupy, monkeypatch, n):
    if jax.default_backend() == "cpu":
        pytest.skip("needs JAX's CUDA build")
    copies, copy = [], cupy.copyto
    monkeypatch.setattr(cupy, "copyto", lambda *x: copies.append(x[0].shape) or copy(*x))
    a, solve = matrix("gaussian", n, batch=40, dtype="float32"), jax.jit(linalg.eigh)
    solved = [solve(jax.numpy.asarray(x)) for x in (a, -a, 2 * a)]
    for x, pairs in zip((a, -a, 2 * a), solved, strict=True):
        assert_contract(x, *map(np.asarray, pairs))
    assert not copies


def test_a_projector_solves_for_other_vectors_only_for_a_derivative(jax, put, solved_subsets):
    (ours, reference), a = FUNCTIONS["projector"], with_spectrum(SPECTRUM)
    c, jitted = matrix("gaussian", 6, seed=1), jax.jit(lambda x: ours(jax.numpy, x))
    assert relative_error(jitted(put(a)), reference(a)) < 1e-14 and solved_subsets == [(4, 5)]
    found = jax.jit(jax.grad(lambda x: (jitted(x) * c).sum()))(put(a))
    assert relative_error(found, frechet(reference, a, c)) < 1e-14 and solved_subsets[1:] == [None]


def test_a_failure_raises_with_values_and_is_nan_when_traced(jax, put):
    a = put(np.float32([np.eye(2), np.diag([np.nan, 1]), -np.eye(2)]))
    with pytest.raises(linalg.LinAlgError, match="matrix 1 contains NaN"):
        linalg.eigh(a)
    w, root, info = jax.jit(lambda x: (linalg.eigvalsh(x), spectral.sqrt(x), stedc.syevd(x).info))(
        a
    )
    assert np.isnan(w).all(-1).tolist() == [False, True, False] and info.tolist() == [0, -1, 0]
    assert np.isnan(root).all((1, 2)).tolist() == [False, True, True]
    with pytest.raises(TypeError, match="eig_banded has no derivatives"):
        jax.grad(lambda x: stedc.eigvals_banded(x).sum())(a)
    with pytest.raises(linalg.LinAlgError, match="square"):
        jax.jit(linalg.eigh)(a[:, :1])


@pytest.mark.exhaustive
def test_a_function_of_values_names_the_matrix_outside_its_domain(put):
    with pytest.raises(linalg.LinAlgError, match=r"matrix 1 .* domain of log"):
        spectral.log(put(np.float32([np.eye(2), -np.eye(2)])))


@pytest.mark.exhaustive
@pytest.mark.parametrize("dtype", ["int32", "bfloat16"])
def test_other_dtypes_and_empty_arrays_without_double_precision(jax, dtype):
    a = jax.numpy.diag(jax.numpy.array([9, 4], dtype))
    for root in spectral.sqrt(a), jax.jit(spectral.sqrt)(a), jax.jit(lambda: spectral.sqrt(a))():
        assert root.dtype == "float32" and root.tolist() == [[3, 0], [0, 2]]
    assert [x.shape for x in jax.jit(linalg.eigh)(a[:0, :0])] == [(0,), (0, 0)]


@pytest.mark.exhaustive
def test_two_orders_of_derivatives_of_eigenpairs(jax, put, check_grads):
    def function(a):
        return phase_free(*linalg.eigh(hermitian(a))), linalg.eigvalsh(hermitian(a), "U")

    a = put(matrix("gaussian", 3, dtype="complex128"))
    check_grads(jax.jit(function), [a], order=2, eps=1e-6)


@pytest.mark.exhaustive
@pytest.mark.parametrize("type", [1, 3])
def test_a_subset_of_pencils_with_a_mapped_b(jax, put, check_grads, type):
    def function(a, b):
        found = stedc.sygvd(hermitian(a), hermitian(b), type=type, subset_by_index=(0, 1))
        return phase_free(*found)

    a = put(matrix("gaussian", 3, batch=2))
    b = put(np.stack([with_spectrum([1, 2, 4], seed=seed) for seed in (3, 4, 5)]))
    mapped = jax.jit(jax.vmap(function, (None, 0)))
    np.testing.assert_allclose(mapped(a, b)[0][2], function(a, b[2])[0], rtol=1e-13)
    check_grads(mapped, [a, b], order=1, eps=1e-6)


@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.sampled(every=10)
def test_a_function_and_its_derivatives_at_repeated_eigenvalues(jax, put, name):
    (ours, reference), a = FUNCTIONS[name], with_spectrum(SPECTRUM, "complex128")
    c = matrix("gaussian", 6, dtype="complex128", seed=1)

    @jax.jit
    def results(a, c):
        value, tangent = jax.jvp(lambda x: ours(jax.numpy, x), (a,), (c,))
        return value, tangent, jax.grad(lambda x: (ours(jax.numpy, x) * c.conj()).sum().real)(a)

    value, tangent, gradient = map(np.asarray, results(put(a), put(c)))
    assert (value == value.conj().T).all() and relative_error(value, reference(a)) < 1e-14
    for found in tangent, gradient.conj():
        assert relative_error(found, frechet(reference, a, c)) < 1e-14


@pytest.mark.exhaustive
def test_second_derivatives_are_right_or_nan(jax, put, check_grads):
    a = put(np.stack([np.eye(2), np.diag([1, 2])]))

    def squares(t, x):
        return (linalg.eigvalsh(x + t * (1 - np.eye(2))) ** 2).sum()

    for mode in jax.jacfwd, jax.jacrev:
        found = jax.jit(jax.vmap(mode(mode(squares)), (None, 0)))(0.0, a)
        assert np.isnan(found[0]) and found[1] == pytest.approx(4, abs=1e-14)
    check_grads(jax.jit(lambda x: spectral.log(hermitian(x))), [a[1]], order=2, eps=1e-6)


@pytest.mark.exhaustive
def test_a_parameter_of_the_function_has_its_gradient(jax, put):
    a = put(np.eye(2))
    found = jax.grad(lambda t: spectral.apply(lambda x: jax.numpy.exp(t * x), a).trace())(0.3)
    assert found == pytest.approx(2 * np.exp(0.3), rel=1e-14)


@pytest.mark.exhaustive
def test_gradients_at_close_eigenvalues_and_of_a_cluster(jax, put):
    def gradient(function, a, c, solve=linalg.eigh):
        def loss(x):
            w, v = solve(x)
            return ((v * function(w)) @ v.T * c.astype(a.dtype)).sum()

        with jax.default_matmul_precision("highest"):
            return jax.jit(jax.grad(loss))(put(a))

    a, c, expected = graded(256)
    solvers = linalg.eigh, jax.numpy.linalg.eigh
    ours, theirs = (relative_error(gradient(jax.numpy.log, a, c, x), expected) for x in solvers)
    assert ours <= 3 * theirs
    a, _, c, expected = cluster("centring", 256, "float64")
    assert relative_error(gradient(lambda w: w > 0.5, a, c), expected) < 1e-13


@pytest.mark.exhaustive
def test_a_device_that_is_not_the_default_and_a_batch_in_shards(jax):
    code = """
        import jax, numpy, stedc
        from jax.sharding import Mesh, NamedSharding, PartitionSpec

        eigvalsh, devices = stedc.linalg.eigvalsh, jax.devices("cpu")
        a = jax.device_put(numpy.float32([[[1]], [[4]]]), devices[1])
        for call in eigvalsh, stedc.spectral.sqrt, jax.jit(eigvalsh):
            assert call(a).device == devices[1]
        mesh, spec = Mesh(devices, "i"), PartitionSpec("i")
        a = jax.device_put(a, NamedSharding(mesh, spec))
        assert eigvalsh(a).tolist() == [[1], [4]]
        slopes = jax.grad(lambda x: stedc.spectral.sqrt(x).sum())
        found = jax.jit(jax.shard_map(slopes, mesh=mesh, in_specs=spec, out_specs=spec))(a)
        assert found.ravel().tolist() == [0.5, 0.25]
    """
    root, environment = Path(__file__).parents[2], os.environ | {"JAX_NUM_CPU_DEVICES": "2"}
    subprocess.run([sys.executable, "-c", dedent(code)], cwd=root, env=environment, check=True)
