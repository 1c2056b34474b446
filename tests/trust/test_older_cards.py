"""The instructions that Ampere and Turing get in place of Hopper's, run on whatever is here."""

import numpy as np
import pytest

from stedc import syevd
from stedc.gpu import runtime
from stedc.gpu.operations import Kernel
from stedc.kernels.launch.source import translation_unit
from stedc.kernels.shapes import SweepPass
from stedc.kernels.tuning import forcing
from stedc.reference import matrix
from tests.support.checks import DTYPES, assert_contract
from tests.support.offline import compile_kernel
from tests.support.outcomes import assert_solves
from tests.support.routes import STAND_IN, each_route, on, tuned

SHAPE = np.dtype("d"), 2, True, SweepPass.shared_bytes(8, 2)
SWEEPS = Kernel("tridiag/two_stage/sweeps.cu", "reflect_sweeps", SHAPE)
ROOTS = Kernel("tree/products.cu", "multiply_roots", (np.dtype("f"), 2, 3))


def as_for(card):
    lines = "#undef __CUDA_ARCH__", f"#define __CUDA_ARCH__ {card.capability}0"
    return lambda file: "\n".join(
        [*lines, "#undef __CUDA_ARCH_FEAT_SM90_ALL", translation_unit(file)]
    )


@pytest.mark.parametrize(
    ("kernel", "card"),
    [(ROOTS, forcing.SM_86), (SWEEPS, forcing.SM_86), (SWEEPS, forcing.SM_75)],
    ids=lambda x: x.name,
)
@pytest.mark.sampled(every=3)
def test_that_other_instructions_are_compiled(kernel, card):
    usual, other = (compile_kernel(kernel, 90, x) for x in (None, as_for(card)(kernel.file)))
    commented = compile_kernel(kernel, 90, f"// another text\n{translation_unit(kernel.file)}")
    assert other.cubin != usual.cubin == commented.cubin


@pytest.fixture
def build_for(monkeypatch):
    runtime()._kernel.cache_clear()
    module = "tests.support.standin.compiler" if STAND_IN else "stedc.kernels.launch.cupy_runtime"
    yield lambda card: monkeypatch.setattr(f"{module}.translation_unit", as_for(card))
    runtime()._kernel.cache_clear()


@pytest.mark.exhaustive
@each_route("complex128", "float32", names=["cuda-sm_75_two_stage"])
def test_two_stages_without_tensor_cores(either_order, build_for, route, dtype):
    build_for(forcing.SM_75)
    for n in route.orders(dtype, 200):
        assert_solves(route, matrix("gaussian", n, batch=1, dtype=dtype))


@pytest.mark.parametrize("card", [forcing.SM_75, forcing.SM_86], ids=lambda card: card.name)
@pytest.mark.parametrize("dtype", DTYPES)
def test_each_route_within_the_card(gpu, build_for, launched, card, dtype):
    if runtime().device().capability < card.capability:
        pytest.skip("this GPU is older")
    build_for(card)
    changes = forcing.as_full_batch, forcing.on_tiles, forcing.blocked_reflectors
    for change in *changes, forcing.two_stages:
        for n in 40, 300:
            a = matrix("gaussian", n, batch=2, dtype=dtype)
            assert_contract(a, *syevd(a, stages=tuned(change, on(card), split_work_per_sm=0))[:2])
    assert ("reflect_slabs" in launched) == (card is forcing.SM_86 and dtype != "float64")
    assert ("reflect_split_chunks" in launched) == (card is forcing.SM_86 and dtype == "float32")
    assert ("multiply_split" in launched) == (card is forcing.SM_86 and dtype in DTYPES[::2])
