"""The instructions that sm_80 gets in place of Hopper's, run on whatever GPU is here."""

import pytest

from stedc.kernels.launch import runtime
from stedc.reference import matrix
from tests.support.checks import DTYPES
from tests.support.outcomes import assert_solves
from tests.support.routes import each_route

HOPPER = "#if __CUDA_ARCH__ >= 900"


@pytest.fixture
def without_hopper(gpu, monkeypatch):
    assemble = runtime.assemble
    assert HOPPER in assemble("tridiag/two_stage/sweeps.cu")
    monkeypatch.setattr(
        runtime,
        "assemble",
        lambda file: assemble(file).replace(HOPPER, "#if 0") if "band" in file else assemble(file),
    )
    runtime._load.cache_clear()
    yield
    runtime._load.cache_clear()


@each_route(*DTYPES, names=["cuda-sm_86_two_stage"])
def test_the_small_matrix_product(without_hopper, route, dtype):
    assert_solves(route, matrix("gaussian", 200, batch=2, dtype=dtype))
