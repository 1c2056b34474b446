"""Compile a kernel without a GPU."""

import re
from typing import NamedTuple

from stedc.kernels.launch.device import Device
from stedc.kernels.launch.source import OPTIONS, assemble

SM_90 = Device("H100", multiprocessors=132, shared_bytes=227 << 10, largest_cluster=16)


class Compiled(NamedTuple):
    cubin: bytes
    symbol: str
    registers: int
    spilled_bytes: int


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
