"""A test double of `stedc.kernels.runtime` that runs the real kernel sources on the CPU.

Device arrays are NumPy arrays. Fresh memory, shared memory too, is full of NaN bytes, and a write
just outside an array fails the launch. Tests may set LIMITS, REVERSED and OVERLAPPING.
"""

import ctypes
import hashlib
import os
import subprocess
import tempfile
import weakref
from contextlib import nullcontext
from functools import cache
from math import prod
from pathlib import Path

import numpy as np

from stedc.kernels.launch.device import Device
from stedc.kernels.launch.source import assemble

LIMITS = Device("CPU stand-in", multiprocessors=8, shared_bytes=227 << 10, largest_cluster=16)
REVERSED = False  # run blocks, warps and lanes from the last to the first
OVERLAPPING = set()  # kernels whose blocks all run at once, though their launch does not ask it

HERE = Path(__file__).parent
CACHE = HERE.parents[2] / ".pytest_cache" / "standin"
COMPILE = ["g++", "-std=c++17", "-O1", "-march=native", "-shared", "-fPIC", "-fno-strict-aliasing"]
GUARD = BLAS_WORKSPACE = 256
MEMORY_BYTES = 1 << 30
FAILURES = {
    1: "deadlock",
    2: "too little shared memory",
    3: "the arguments do not match the kernel's parameters",
    4: "a store reached an mbarrier before its start or after its end",
    5: "a thread left while its store to another block could be under way",
}


class _Guarded(bytearray):
    pass


cache_releasers = []
_allocations = weakref.WeakValueDictionary()


def require_device():
    pass


def synchronize():
    pass


def device():
    return LIMITS


def ordinal(x):
    return LIMITS.ordinal if isinstance(x, np.ndarray) else -1


def on_device(index):
    return nullcontext()


def current_stream():
    return 0


def free_bytes():
    return MEMORY_BYTES


def address(x):
    return x.ctypes.data


def empty(shape, dtype):
    size = prod(np.atleast_1d(shape).tolist()) * np.dtype(dtype).itemsize
    if size > MEMORY_BYTES:
        raise MemoryError
    memory = _Guarded(b"\xff" * (size + 2 * GUARD))
    _allocations[id(memory)] = memory
    return np.ndarray(shape, dtype, memory, GUARD)


# The kernels get the caller's own memory and strides, as they do from a CuPy array.
to_device, to_host = np.asarray, np.array


def make_room():
    return True


def load_all(kernels):
    pass


def bind_clear(words):
    return lambda _: ctypes.memset(int(words[0]), 0, int(words[1]))


def bind_gemm(gemm, words):
    def view(i):
        first = np.frombuffer((ctypes.c_char * 16).from_address(int(words[i])), gemm.dtype)
        strides = [gemm.dtype.itemsize * stride for stride in (*gemm.strides[i], 1)]
        return np.lib.stride_tricks.as_strided(first, gemm.shapes[i], strides)

    def call(_):
        a, b = (
            view(i) if letter == "N" else view(i).mT.conj() for i, letter in enumerate(gemm.form)
        )
        view(2)[...] = gemm.alpha * (a @ b) + (gemm.beta * view(2) if gemm.beta else 0)

    return call


def bind_launch(launch, words):
    kernel, blocks, threads, shared, bounds = launch
    assert 0 < blocks < 2**31 and 0 < threads <= 1024 and threads % 32 == 0
    assert shared <= LIMITS.shared_bytes
    assert kernel.cluster <= LIMITS.largest_cluster and blocks % kernel.cluster == 0
    assert not kernel.cooperative or blocks <= LIMITS.multiprocessors
    flush = any(isinstance(p, np.dtype) and p.char in "fF" for p in kernel.parameters)
    together = blocks if kernel.cooperative or kernel.name in OVERLAPPING else kernel.cluster

    def call(_):
        shape = (blocks, threads, together, shared, REVERSED, flush)
        arguments = [part.tobytes() for part in np.split(words, bounds[1:-1])]
        status = _load(kernel).launch(
            (ctypes.c_int * len(shape))(*shape),
            (ctypes.c_char_p * len(arguments))(*arguments),
            (ctypes.c_int * (len(arguments) + 1))(*map(len, arguments), 0),
        )
        assert status == 0, f"{kernel.expression}: {FAILURES[status]}"
        intact = all(x[:GUARD] == x[-GUARD:] == b"\xff" * GUARD for x in _allocations.values())
        assert intact, f"{kernel.expression} wrote outside an array"

    return call


@cache
def _load(kernel):
    ctypes.CDLL(_build(_read("fibers.h", "fibers.cpp")), ctypes.RTLD_GLOBAL)
    entry = f"""
        extern "C" int launch(const Shape* shape, const char** arguments, const int* sizes) {{
          return launch_kernel({kernel.expression}, *shape, arguments, sizes);
        }}"""
    body = assemble(kernel.file, omit=("common/intrinsics.cuh",))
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
