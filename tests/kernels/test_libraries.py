"""What we assume of CuPy and of the driver, checked without a GPU. It needs the extra `cuda12` or
`cuda13`, and .ci/run takes it to both ends of their range."""

import ctypes
import inspect
import re
import subprocess
from functools import cache, reduce
from importlib.metadata import distributions
from unittest import mock

import numpy as np
import pytest

from experiments.validation.as_card import cards, green
from stedc.kernels.launch import driver, forks
from stedc.kernels.launch.operations import Kernel
from stedc.kernels.launch.source import OPTIONS, ROOT, translation_unit
from stedc.kernels.tuning import families
from stedc.kernels.tuning.h100 import H100
from tests.support.offline import mock_cupy, real_module

cupy = pytest.importorskip("cupy", reason="needs the extra `cuda12` or `cuda13`")

GRID = "grid_dim_x grid_dim_y grid_dim_z block_dim_x block_dim_y block_dim_z shared_mem_bytes"
PARAMETERS = {
    "cupy.cuda.driver.launchKernel": f"f {GRID} stream kernel_params extra",
    "cupy.cuda.driver.launchCooperativeKernel": f"f {GRID} stream kernel_params",
    "cupy.cuda.driver.funcSetAttribute": "f attribute value",
    "cupy.cuda.driver.ctxGetCurrent": "",
    "cupy.cuda.driver.ctxSetCurrent": "ctx",
    "cupy.cuda.driver.get_build_version": "",
    "cupy.cuda.nvrtc.getVersion": "",
    "cupy.cuda.runtime.deviceGetAttribute": "attrib device",
    "cupy.cuda.runtime.memsetAsync": "ptr value size stream",
    "cupy.linalg._eigenvalue._syevd": "a UPLO with_eigen_vector overwrite_a",
    "cupy.linalg._util.linalg_common_type": "arrays reject_float16",
}
H100_GROUPS = [16, 16, 16, 16, 16, 16, 18, 18]


def named(name):
    return reduce(getattr, name.split(".")[1:], cupy)


def test_every_name_that_the_source_uses_exists():
    files = (x for folder in ("stedc", "kernels") for x in (ROOT.parent / folder).rglob("*.py"))
    used = {name for x in files for name in re.findall(r"\bcupy(?:\.\w+)+", x.read_text("utf-8"))}
    assert "cupy.cuda.driver.launchKernel" in used
    assert all(named(name) is not None for name in used)
    assert hasattr(cupy.RawKernel, "kernel") and hasattr(cupy.cuda.function.Function, "ptr")


@pytest.mark.parametrize("name", PARAMETERS)
def test_the_parameters_of_an_undocumented_call(name):
    function = named(name)
    if inspect.isbuiltin(function):  # Cython puts the signature in the docstring
        found = re.findall(r"(\w+)[,)]", function.__doc__.partition("\n")[0])
    else:
        found = list(inspect.signature(function).parameters)
    assert found == PARAMETERS[name].split()


def test_eigh_looks_up_the_solvers_that_a_patch_replaces():
    for function in cupy.linalg.eigh, cupy.linalg.eigvalsh:
        assert re.search(r"(?s)cupyx\.cusolver\.syevj\(.* _syevd\(", inspect.getsource(function))


def test_as_card_builds_our_kernels_as_ptx_and_no_others(monkeypatch):
    compiler, module = cupy.cuda.compiler, mock.Mock()
    for name in "_compile_with_cache_cuda", "_get_arch_for_options_for_nvrtc":
        monkeypatch.setattr(compiler, name, getattr(compiler, name))  # to be restored
    monkeypatch.setattr(compiler, "_get_arch", lambda: "90")
    monkeypatch.setattr(
        compiler, "_get_arch_for_options_for_nvrtc", lambda x: (f"-arch=sm_{x}", "cubin")
    )
    monkeypatch.setattr(compiler.function, "Module", lambda: module)
    monkeypatch.setenv("CUPY_CACHE_IN_MEMORY", "1")
    cards.build_ptx(compiler, 75)
    tear = Kernel("tree/tear.cu", "tear", (np.dtype("f"),))
    compiler._compile_module_with_cache(
        translation_unit(tear.file), OPTIONS, name_expressions=[tear.expression]
    )
    assert re.search(rb"(?s)\.target sm_75\n.*\.entry \w*tear", module.load.call_args.args[0])
    compiler._compile_module_with_cache('extern "C" __global__ void theirs() {}')
    assert module.load.call_args.args[0].startswith(b"\x7fELF")


@pytest.fixture(scope="module")
def include():
    names = "nvidia-cuda-runtime", "nvidia-cuda-runtime-cu12"
    files = (x for name in names for found in distributions(name=name) for x in found.files)
    header = next((x.locate() for x in files if x.name == "cuda.h"), None)
    return header.parent if header else pytest.skip("needs the runtime's headers")


def test_the_numbers_and_sizes_are_those_of_the_header(include):
    numbers = {k: v for x in (driver, green) for k, v in vars(x).items() if k.startswith("CU_")}
    facts = [f"{name} == {value}" for name, value in numbers.items()]
    facts += [
        f"sizeof(CUdevResource) <= {ctypes.sizeof(driver.Resource)}",
        f"sizeof(CUlaunchAttribute) == {ctypes.sizeof(driver.LaunchAttribute)}",
        f"sizeof(CUlaunchConfig) == {ctypes.sizeof(driver.LaunchConfig)}",
    ]
    source = "\n".join(["#include <cuda.h>", *(f"static_assert({x});" for x in facts)])
    command = ["g++", "-std=c++17", f"-I{include}", "-fsyntax-only", "-x", "c++", "-"]
    assert subprocess.run(command, input=source, text=True).returncode == 0


@pytest.fixture(scope="module")
def double(include, tmp_path_factory):
    source, built = ROOT.parent / "tests/support/driver.cpp", tmp_path_factory.mktemp("x") / "d.so"
    flags = "-std=c++17", "-shared", "-fPIC", f"-I{include}"
    subprocess.run(["g++", *flags, source, "-o", built], check=True)
    return ctypes.CDLL(built)


@pytest.fixture
def runtime_of(double, monkeypatch):
    """The real `runtime`, on a Hopper card with those groups of multiprocessors."""

    def insert(groups):
        double.insert_card((ctypes.c_int * len(groups))(*groups), len(groups))
        fake = mock_cupy(capability=90, multiprocessors=sum(groups))
        fake.cuda.driver.ctxGetCurrent = lambda: driver.create("cuCtxGetCurrent").value
        fake.cuda.driver.ctxSetCurrent = lambda x: double.cuCtxSetCurrent(ctypes.c_void_p(x))
        return real_module("runtime", cupy=fake)

    monkeypatch.setattr(driver, "library", lambda: double)
    monkeypatch.setattr(driver, "primary_context", driver.primary_context.__wrapped__)
    for cached in green._green, green._beside:  # what the double made must not outlive the test
        monkeypatch.setattr(green, cached.__name__, cache(cached.__wrapped__))
    return insert


@pytest.mark.parametrize(
    ("groups", "largest", "share"),
    [(H100_GROUPS, 16, 128 / 132), ([10] * 7 + [8], 8, 64 / 78), ([6, 6, 4], 4, 0.75), ([1], 1, 1)],
    ids=["H100", "H20", "slice", "no clusters"],
)
def test_clusters_are_as_the_driver_reports(runtime_of, groups, largest, share):
    card = runtime_of(groups).device()
    assert (card.largest_cluster, card.cluster_share) == (largest, share)
    tuning = families.of(card)
    assert tuning is H100 if groups == H100_GROUPS else tuning.cluster_share == share


def test_a_green_context_has_its_own_limits_and_is_kept(runtime_of):
    runtime = runtime_of(H100_GROUPS)
    whole, primary = runtime.device(), runtime.current_context()

    def copy_and_describe():
        array = mock.Mock(get=lambda: runtime.cupy.cuda.driver.ctxSetCurrent(primary))
        runtime.to_host(array)
        return runtime.device()

    part = green._inside(copy_and_describe)
    assert (part.multiprocessors, part.largest_cluster, part.cluster_share) == (16, 8, 1)
    assert runtime.device() is whole and runtime.cupy.RawModule.call_count == 2


def test_a_full_card_is_asked_again_once_there_is_room(runtime_of):
    runtime = runtime_of(H100_GROUPS)
    with mock.patch.object(runtime, "_unreserved_bytes", lambda: 0):
        assert runtime.device().largest_cluster == 1
    assert runtime.device().largest_cluster == 16


def test_as_card_runs_each_operation_in_its_turn_in_a_green_context(runtime_of, double):
    runtime, used = runtime_of(H100_GROUPS), []

    def operate(stream):
        used.append(double.operate(ctypes.c_void_p(stream)))

    loader = mock.Mock(bind_launch=lambda *_: operate)
    green.adapt("runtime", runtime)
    green.adapt("loader", loader)
    diverted = loader.bind_launch(None, None)
    for operation in operate, diverted, diverted, operate, diverted:
        operation(0)
    assert used == [132, 16, 16, 132, 16] and runtime.device().multiprocessors == 16


@pytest.mark.parametrize("starts", [True, False])
@pytest.mark.parametrize("joins", [True, False])
def test_a_fork_follows_its_start_and_precedes_its_join(runtime_of, double, starts, joins):
    runtime_of(H100_GROUPS)
    caller = driver.create("cuStreamCreate", driver.CU_STREAM_NON_BLOCKING)
    fork = forks.Fork(caller.value)
    double.operate(caller)
    if starts:
        fork.start()
    assert bool(double.operate(ctypes.c_void_p(fork.stream))) == starts
    if joins:
        fork.join()
    assert bool(double.operate(caller)) == joins
