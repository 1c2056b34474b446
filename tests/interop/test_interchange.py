"""Arrays of other libraries go in and come back."""

import pickle
import subprocess
import sys
from inspect import isfunction
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import stedc
from stedc import linalg, syevd, sygvd
from stedc.arrays import move
from stedc.gpu import runtime
from stedc.reference import matrix
from tests.support.checks import DTYPES, assert_contract, assert_same_bits


class Foreign:
    """An array that offers DLPack and nothing else."""

    def __init__(self, x):
        self.x = x

    def __dlpack__(self, **options):
        return self.x.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.x.__dlpack_device__()


class Standard(Foreign):
    def __array_namespace__(self):
        return SimpleNamespace(from_dlpack=Standard)


def on_host(*tensors):
    return [x.cpu().resolve_conj().resolve_neg().numpy() for x in tensors]


def test_importing_and_solving_load_neither_torch_nor_cupy():
    code = "import sys, stedc; stedc.linalg.eigh([[1.0]]); print(*sys.modules)"
    root = Path(__file__).parents[2]
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=root, text=True).split()
    assert not {"torch", "cupy", "jax"} & set(loaded)


def test_every_public_function_can_be_sent_to_another_process():
    functions = [x for name in stedc.__all__ if isfunction(x := getattr(stedc, name))]
    assert syevd in functions
    for function in *functions, linalg.eigh, stedc.Plan:
        assert pickle.loads(pickle.dumps(function)) is function


@pytest.mark.parametrize("dtype", DTYPES)
def test_tensors_give_the_bits_of_arrays(torch, place, dtype):
    a = matrix("gaussian", 9, batch=4, dtype=dtype).reshape(2, 2, 9, 9)
    found = syevd(a=torch.tensor(a, device=place)).check()
    assert {x.device.type for x in found} == {place}
    for x, expected in zip(on_host(*found), syevd(a, device=place), strict=True):
        assert_same_bits(x, expected)


def test_views_share_memory_both_ways(torch, place):
    from stedc.interop.torch import tensors

    x = torch.arange(60.0, device=place).reshape(3, 4, 5)[1:, :, 2:].mT
    with tensors.ordered(x):
        same, flipped = (tensors.restore(tensors.view(x)[::step]) for step in (1, -1))
    assert (same.data_ptr(), same.stride(), same.shape) == (x.data_ptr(), x.stride(), x.shape)
    assert torch.equal(flipped, x.flip(0))


@pytest.mark.parametrize("layout", ["padded", "transposed", "broadcast", "conjugate", "negative"])
def test_any_layout_of_a_tensor(torch, place, layout):
    whole = torch.tensor(matrix("gaussian", 9, batch=2, dtype="complex64"), device=place)
    a = {
        "padded": whole[:, 2:, 2:],
        "transposed": whole.mT,
        "broadcast": whole[1].expand(3, 9, 9),
        "conjugate": whole.conj(),
        "negative": (1j * whole).conj().imag,
    }[layout]
    assert (a.is_conj(), a.is_neg()) == (layout == "conjugate", layout == "negative")
    assert_contract(*on_host(a, *linalg.eigh(a)))


@pytest.mark.parametrize("half", ["float16", "bfloat16"])
def test_half_precision_is_solved_in_float32_whatever_the_settings(torch, place, half):
    g = matrix("gaussian", 70, dtype="float32")
    a = torch.tensor(g * (6e4 / abs(g).max()), device=place).to(getattr(torch, half))
    expected, before = syevd(a.float()), torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("medium")
    try:
        with torch.autocast(place, dtype=a.dtype):
            results = syevd(a)[:2], linalg.eigh(a)
    finally:
        torch.set_float32_matmul_precision(before)
    for w, v in results:
        assert w.dtype == v.dtype == torch.float32
        assert torch.equal(w, expected.w) and torch.equal(v, expected.v)
    assert_contract(*on_host(a.float(), *expected[:2]))


@pytest.mark.parametrize("shape", [(0, 0), (0, 3, 3), (2, 0, 0)])
def test_empty_tensors(torch, place, shape):
    a = torch.empty(shape, device=place)
    assert [x.shape for x in syevd(a).check()] == [shape[:-1], shape, shape[:-2]]
    assert [x.shape for x in linalg.eigh(a)] == [shape[:-1], shape]


def test_integer_tensors_are_refused_only_in_the_spelling_of_torch(torch):
    a = torch.tensor([[2, 0], [0, 1]])
    assert torch.equal(syevd(a).w, torch.tensor([1, 2], dtype=torch.float64))
    with pytest.raises(TypeError, match="floating-point or complex"):
        linalg.eigh(a)


def test_failures_of_tensors_are_named(torch, place):
    a = torch.eye(3, device=place).repeat(4, 1, 1)
    a[2, 1, 0] = torch.nan
    solution = syevd(a, vectors=False)
    assert solution.v is None and solution.info.tolist() == [0, 0, -1, 0]
    for call in solution.check, lambda: linalg.eigh(a):
        with pytest.raises(np.linalg.LinAlgError, match="matrix 2 contains NaN"):
            call()
    with pytest.raises(np.linalg.LinAlgError, match="square"):
        linalg.eigh(a[:, :2])


def test_tensors_without_dense_entries_are_refused(torch):
    with pytest.raises(TypeError, match="dense CPU or CUDA"):
        syevd(torch.eye(2).to_sparse())


def test_gradients_are_never_dropped_silently(torch):
    a, tracked = torch.eye(2), torch.eye(2, requires_grad=True)
    for call in (
        lambda: sygvd(tracked, a, sigma=0),
        lambda: sygvd(tracked, stedc.factor(a)),
        lambda: stedc.eig_banded(tracked),
        lambda: stedc.eigh_tridiagonal(tracked[0], a[0, 1:]),
    ):
        with pytest.raises(RuntimeError, match="no gradients"):
            call()
    forward = torch.autograd.forward_ad
    with forward.dual_level(), pytest.raises(RuntimeError, match="no gradients"):
        stedc.factor(forward.make_dual(a, a))
    with torch.no_grad():
        assert stedc.eigvalsh(tracked).tolist() == [1, 1]


def test_autograd_learns_of_overwriting(torch):
    a, weight = torch.eye(3), torch.ones(3, requires_grad=True)
    loss = (a * weight).sum()
    syevd(a, overwrite_a=True)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_only_numpy_and_lists_mix_with_another_library(torch):
    a = torch.eye(2, dtype=torch.float64)
    for found, w in (sygvd(a, 4 * np.eye(2)), 0.25), (sygvd([[3.0, 0], [0, 3]], b=a), 3):
        torch.testing.assert_close(found.w, w * a.diagonal(), rtol=1e-15, atol=0)
    for x in a, a.clone().requires_grad_():
        with pytest.raises(TypeError, match="one library"):
            sygvd(x, Foreign(np.eye(2)))
    with pytest.raises(ValueError, match="one device"):
        sygvd(a, a.to("meta"))


def test_a_host_tensor_visits_the_cuda_kernels(torch, cuda, launched):
    a = torch.tensor(matrix("gaussian", 8, batch=3))
    w, v = linalg.eigh(a, device=cuda)
    assert launched and w.is_cpu and v.is_cpu
    assert_contract(*on_host(a, w, v))


def test_a_dlpack_array_comes_back_as_its_kind_and_is_never_overwritten(place):
    original = matrix("gaussian", 70)
    a = move(original.copy(), place)
    w, v, info = syevd(Standard(a), overwrite_a=True)
    assert {type(w), type(v), type(info)} == {Standard}
    assert_same_bits(a, original)
    assert_contract(a, w.x, v.x)
    assert type(linalg.eigvalsh(Foreign(a))) is type(a)
    assert_same_bits(
        stedc.spectral.projector(Standard(a), (0, 1)).x, stedc.spectral.projector(a, (0, 1))
    )


def test_negative_strides_and_read_only_memory_through_dlpack():
    a = matrix("gaussian", 6, batch=2)[::-1, ::-1, ::-1]
    a.flags.writeable = False
    assert_contract(a, *linalg.eigh(Foreign(a)))


def test_jax_in_and_out(jax, jax_device):
    for dtype in "float32", "bfloat16":
        a = jax.device_put(matrix("gaussian", 8, batch=3, dtype="float32"), jax_device).astype(
            dtype
        )
        found = syevd(a).check()
        assert all(isinstance(x, jax.Array) and x.devices() == {jax_device} for x in found)
        assert_contract(np.asarray(a, np.float32), np.asarray(found.w), np.asarray(found.v))


def test_a_gpu_that_is_not_current(torch, cupy):
    if torch.cuda.device_count() < 2:
        pytest.skip("needs two GPUs")
    a = torch.tensor(matrix("gaussian", 100), device="cuda:1")
    w, v, _ = syevd(a)
    assert w.device == a.device and runtime().device().ordinal == 0
    assert_contract(*on_host(a, w, v))
