import os
from importlib import import_module

import pytest

from tests.support.checks import is_stand_in

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


@pytest.fixture
def torch():
    if os.environ.get("STEDC_REQUIRE_TORCH") == "1":
        return import_module("torch")
    return pytest.importorskip("torch", reason="needs torch: install the extra `torch`")


@pytest.fixture
def jax():
    return pytest.importorskip("jax", reason="needs JAX: install the extra `jax`")


@pytest.fixture
def jax_device(jax, place):
    if place == "cuda" and jax.default_backend() == "cpu":
        pytest.skip("needs JAX's CUDA build")
    return jax.devices("gpu" if place == "cuda" else "cpu")[0]


@pytest.fixture
def cupy(gpu):
    return import_module("cupy")


@pytest.fixture(params=["cpu", "gpu"])
def place(request):
    """Where an array can really live: the stand-in has no CuPy arrays and no CUDA tensors."""
    return request.getfixturevalue("gpu") if request.param == "gpu" else "cpu"


@pytest.fixture
def kernel_place(torch, cuda, fresh_programs, monkeypatch):
    """Where kernels can be given a tensor's address. For the stand-in, that is the CPU."""
    from stedc.interop.torch import tensors

    on_stand_in = is_stand_in(cuda)
    if on_stand_in:
        monkeypatch.setattr(tensors, "on_gpu", lambda x: True)
        monkeypatch.setattr(tensors, "current_stream", lambda ordinal: 0)
    return "cpu" if on_stand_in else cuda
