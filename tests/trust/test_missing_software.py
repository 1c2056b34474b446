"""Without CuPy or a driver, device="cuda" says which is missing and what to install."""

from unittest import mock

import numpy as np
import pytest

import stedc
import stedc.kernels.launch
from stedc.reference import matrix
from tests.support.offline import real_module

A = np.eye(3)
CALLS = {
    "syevd": lambda: stedc.syevd(A, device="cuda"),
    "eigh": lambda: stedc.eigh(A, A, device="cuda"),
    "linalg": lambda: stedc.linalg.eigvalsh(A, device="cuda"),
    "posv": lambda: stedc.posv(A, A, device="cuda"),
    "tridiagonal": lambda: stedc.eigh_tridiagonal(A[0], A[0, 1:], device="cuda"),
    "banded": lambda: stedc.eig_banded(A, device="cuda"),
    "plan": lambda: stedc.Plan(A.shape, A.dtype),
    "gallery": lambda: matrix("gaussian", 3, device="cuda"),
}


def test_without_cupy():
    with pytest.raises(ImportError, match=r"needs CuPy.*extra `cuda13`.*cupy-cuda13x\[ctk\]"):
        real_module("runtime", cupy=None)


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
@pytest.mark.parametrize(
    ("version", "message"),
    [
        (0, "no NVIDIA driver was found: install .* release 580 or later"),
        (12040, "driver is for CUDA 12.4: install .* release 580 or later"),
        (13000, "driver finds no GPU .*CUDA_VISIBLE_DEVICES"),
    ],
)
def test_without_a_usable_driver(monkeypatch, call, version, message):
    cupy = mock.MagicMock()
    cupy.cuda.runtime.CUDARuntimeError = OSError
    cupy.cuda.runtime.getDeviceCount.side_effect = OSError
    cupy.cuda.runtime.driverGetVersion.return_value = version
    runtime = real_module("runtime", cupy=cupy)
    stedc.stock_stages("cuda")  # so that the launchers keep their own runtime
    monkeypatch.setattr(stedc.kernels.launch, "runtime", runtime)
    with pytest.raises(RuntimeError, match=message):
        call()
