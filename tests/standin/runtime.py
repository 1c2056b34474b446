"""A test double of `stedc.kernels.runtime` that runs the real kernel sources on the CPU.

Device arrays are NumPy arrays. Fresh memory, shared memory too, is full of NaN bytes, and a write
just outside an array fails the launch. Tests may set LIMITS and REVERSED.
"""

import ctypes
import hashlib
import os
import struct
import subprocess
import tempfile
from functools import cache
from math import prod
from pathlib import Path

import numpy as np

from stedc.kernels.limits import Device
from stedc.kernels.source import assemble, fields

LIMITS = Device("CPU stand-in", multiprocessors=8, shared_bytes=227 << 10, largest_cluster=16)
REVERSED = False  # run blocks, warps and lanes from the last to the first

HERE = Path(__file__).parent
CACHE = HERE.parents[1] / ".pytest_cache" / "standin"
COMPILE = ["g++", "-std=c++17", "-O1", "-march=native", "-shared", "-fPIC", "-fno-strict-aliasing"]
GUARD = 256
FAILURES = {
    1: "deadlock",
    2: "too little shared memory",
    3: "the arguments do not match the kernel's parameters",
}


class _Guarded(bytearray):
    pass


def require_device():
    pass


def synchronize():
    pass


def device():
    return LIMITS


def empty(shape, dtype):
    size = prod(np.atleast_1d(shape).tolist()) * np.dtype(dtype).itemsize
    return np.ndarray(shape, dtype, _Guarded(b"\xff" * (size + 2 * GUARD)), GUARD)


def zeros(shape, dtype):
    x = empty(shape, dtype)
    x[...] = 0
    return x


to_device = to_host = np.array


def gemm(a, b, out, form="NN", subtract=False):
    assert all(x.shape[2] == 1 or x.strides[2] == x.itemsize for x in (a, b, out))
    assert a.dtype == b.dtype == out.dtype
    a, b = (x if letter == "N" else x.mT.conj() for x, letter in zip((a, b), form, strict=True))
    out[...] = out - a @ b if subtract else a @ b


def launch(kernel, blocks, threads, *arguments, shared=0):
    assert 0 < blocks < 2**31 and 0 < threads <= 1024 and threads % 32 == 0
    assert shared <= LIMITS.shared_bytes
    assert kernel.cluster <= LIMITS.largest_cluster and blocks % kernel.cluster == 0
    assert not kernel.cooperative or blocks <= LIMITS.multiprocessors
    packed = [_pack(x if isinstance(x, tuple) else (x,)) for x in arguments]
    flush = any(isinstance(p, np.dtype) and p.char in "fF" for p in kernel.parameters)
    together = blocks if kernel.cooperative else kernel.cluster
    shape = (blocks, threads, together, shared, REVERSED, flush)
    status = _load(kernel).launch(
        (ctypes.c_int * len(shape))(*shape),
        (ctypes.c_char_p * len(packed))(*packed),
        (ctypes.c_int * (len(packed) + 1))(*map(len, packed), 0),
    )
    assert status == 0, f"{kernel.expression}: {FAILURES[status]}"
    assert all(map(_intact, fields(arguments))), f"{kernel.expression} wrote outside an array"


def _pack(record):
    words = [x.ctypes.data if isinstance(x, np.ndarray) else x or 0 for x in fields(record)]
    return struct.pack(f"{len(words)}q", *words)


def _intact(x):
    while isinstance(x, np.ndarray):
        x = x.base
    return not isinstance(x, _Guarded) or x[:GUARD] == x[-GUARD:] == b"\xff" * GUARD


@cache
def _load(kernel):
    ctypes.CDLL(_build(_read("fibers.h", "fibers.cpp")), ctypes.RTLD_GLOBAL)
    entry = f"""
        extern "C" int launch(const Shape* shape, const char** arguments, const int* sizes) {{
          return launch_kernel({kernel.expression}, *shape, arguments, sizes);
        }}"""
    body = assemble(kernel.file, omit=("intrinsics.cuh",))
    return ctypes.CDLL(_build(_read("fibers.h", "cuda.h", "intrinsics.h") + body + entry))


def _read(*names):
    return "".join((HERE / name).read_text(encoding="utf-8") for name in names)


def _build(source):
    library = CACHE / f"{hashlib.sha256((source + str(COMPILE)).encode()).hexdigest()[:24]}.so"
    if not library.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as folder:
            built = Path(folder, "built.so")
            command = [*COMPILE, "-x", "c++", "-", "-o", built]
            result = subprocess.run(command, input=source, encoding="utf-8", capture_output=True)
            assert result.returncode == 0, result.stderr[:4000]
            built.replace(library)
    return os.fspath(library)
