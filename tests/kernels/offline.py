"""Find the specialisations that a solve would launch, and compile them, all without a GPU."""

import re
from contextlib import contextmanager
from typing import NamedTuple
from unittest import mock

import numpy as np

from stedc.kernels import runtime
from stedc.kernels.limits import Device
from stedc.kernels.source import OPTIONS, assemble

H100 = Device("H100", multiprocessors=132, shared_bytes=227 << 10, largest_cluster=16)
A100 = Device("A100", multiprocessors=108, shared_bytes=163 << 10, largest_cluster=1)


class Compiled(NamedTuple):
    cubin: bytes
    symbol: str
    registers: int
    spilled_bytes: int


def hollow(shape, dtype):
    """A contiguous array with no memory behind it. It must never be read."""
    shape = tuple(np.atleast_1d(shape).tolist())
    strides = np.cumprod([np.dtype(dtype).itemsize, *shape[:0:-1]])[::-1]
    return np.lib.stride_tricks.as_strided(np.empty(1, dtype), shape, strides)


@contextmanager
def dry_run(device):
    """Yields the list of the kernels that are launched, in place of running them."""
    launched = []
    with mock.patch.multiple(
        runtime,
        device=lambda: device,
        empty=hollow,
        zeros=hollow,
        gemm=lambda *_, **__: None,
        launch=lambda kernel, *_, **__: launched.append(kernel),
    ):
        yield launched


def compile_kernel(kernel, architecture):
    from cuda.bindings import nvrtc

    _, program = nvrtc.nvrtcCreateProgram(assemble(kernel.file).encode(), b"kernel.cu", 0, [], [])
    nvrtc.nvrtcAddNameExpression(program, kernel.expression.encode())
    options = [*OPTIONS, "-ftz=true", f"-arch={architecture}", "--ptxas-options=-v"]
    (status,) = nvrtc.nvrtcCompileProgram(program, len(options), [x.encode() for x in options])
    log = bytes(nvrtc.nvrtcGetProgramLogSize(program)[1])
    nvrtc.nvrtcGetProgramLog(program, log)
    report = log.decode()
    assert status == 0 and "warning" not in report, f"{kernel.expression}: {report}"
    cubin = bytes(nvrtc.nvrtcGetCUBINSize(program)[1])
    nvrtc.nvrtcGetCUBIN(program, cubin)
    symbol = nvrtc.nvrtcGetLoweredName(program, kernel.expression.encode())[1].decode()
    nvrtc.nvrtcDestroyProgram(program)
    registers, spilled = (
        int(re.search(pattern, report)[1]) for pattern in (r"(\d+) registers", r"(\d+) bytes stack")
    )
    return Compiled(cubin, symbol, registers, spilled)
