"""Find the specialisations that a solve would launch, and compile them, all without a GPU."""

import re
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple
from unittest import mock

from stedc.kernels import queue, runtime
from stedc.kernels.limits import Device
from stedc.kernels.operations import Launch
from stedc.kernels.source import OPTIONS, assemble

H100 = Device("H100", multiprocessors=132, shared_bytes=227 << 10, largest_cluster=16)
A100 = Device("A100", multiprocessors=108, shared_bytes=163 << 10, largest_cluster=1)


class Compiled(NamedTuple):
    cubin: bytes
    symbol: str
    registers: int
    spilled_bytes: int


@contextmanager
def dry_run(device):
    """Yields a list that ends up with the kernels launched on virtual arrays meanwhile."""
    launched, operations = [], []
    with (
        mock.patch.object(runtime, "device", lambda: device),
        mock.patch.object(queue, "_recording", ContextVar("recording", default=operations)),
    ):
        yield launched
    launched += [op.what.kernel for op in operations if isinstance(op.what, Launch)]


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
