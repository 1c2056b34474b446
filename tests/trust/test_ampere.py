"""The instructions that sm_80 gets in place of Hopper's, run on whatever GPU is here."""

import numpy as np
import pytest

from stedc.kernels.launch import loader
from stedc.kernels.launch.operations import Kernel
from stedc.kernels.launch.source import translation_unit
from stedc.kernels.tridiag.two_stage.sweeps import FILE
from stedc.reference import matrix
from tests.support.checks import DTYPES
from tests.support.offline import compile_kernel
from tests.support.outcomes import assert_solves
from tests.support.routes import each_route


def as_for_ampere(file):
    return "#undef __CUDA_ARCH__\n#define __CUDA_ARCH__ 800\n" * (file == FILE) + translation_unit(
        file
    )


def test_that_other_instructions_are_compiled():
    pytest.importorskip("cuda.bindings.nvrtc")
    kernel = Kernel(FILE, "reflect_sweeps", (np.dtype("d"),))
    usual, other = (compile_kernel(kernel, "sm_90", x) for x in (None, as_for_ampere(FILE)))
    assert len(other.cubin) != len(usual.cubin)


@pytest.fixture
def without_hopper(gpu, monkeypatch):
    monkeypatch.setattr(loader, "translation_unit", as_for_ampere)
    loader._load.cache_clear()
    yield
    loader._load.cache_clear()


@each_route(*DTYPES, names=["cuda-sm_86_two_stage"])
def test_the_small_matrix_product(without_hopper, route, dtype):
    assert_solves(route, matrix("gaussian", 200, batch=2, dtype=dtype))
