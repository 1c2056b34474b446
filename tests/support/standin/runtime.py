"""A test double of `stedc.kernels.launch.runtime`, whose device is the CPU.

Device arrays are NumPy arrays. Fresh memory, shared memory too, is full of NaN bytes, and a write
just outside an array fails the launch. Tests may set LIMITS.
"""

import ctypes
import weakref
from contextlib import nullcontext
from math import prod
from types import SimpleNamespace

import numpy as np

from stedc.kernels.launch.device import Device

LIMITS = Device("CPU stand-in", 90, 8, 227 << 10, largest_cluster=16, cluster_share=0.91)
GUARD = 256
MEMORY_BYTES = 1 << 30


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


def describe(index):
    return LIMITS


def versions():
    return "No driver"


def ordinal(x):
    return LIMITS.ordinal if isinstance(x, np.ndarray) else -1


def on_device(index):
    return nullcontext()


def current_stream():
    return 0


def fork(stream):
    """Launches are done when they return, so the forked ones run as early as they could."""
    return SimpleNamespace(stream=1, start=lambda: None, join=lambda: None)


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


def bind_clear(words):
    return lambda _: ctypes.memset(int(words[0]), 0, int(words[1]))


def guards_are_intact():
    return all(x[:GUARD] == x[-GUARD:] == b"\xff" * GUARD for x in _allocations.values())
