"""What CuPy does not wrap of NVIDIA's driver. It needs no CuPy, so it can say which to install."""

import ctypes
import os
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import byref, c_char_p, c_int, c_uint, c_void_p
from functools import cache

# cuda.h's numbers, by its names.
CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO = 87
CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH = 120
CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED = 14
CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION = 4
CU_DEV_RESOURCE_TYPE_SM = 1
CU_STREAM_NON_BLOCKING = 1
CU_EVENT_DISABLE_TIMING = 2

PORTABLE_CLUSTER, LARGEST_CLUSTER = 8, 16  # blocks: what needs no permission, and what we ask for
_PROBE_BLOCKS, _PROBE_THREADS = 1024, 256


class Resource(ctypes.Structure):
    """A CUdevResource of multiprocessors, with room for later versions."""

    _fields_ = (
        ("head", c_uint * 24),
        ("multiprocessors", c_uint),
        ("smallest_partition", c_uint),
        ("together", c_uint),  # how many are sure to lie as a cluster's must; 0 before CUDA 13
        ("tail", c_uint * 37),
    )


class LaunchAttribute(ctypes.Structure):
    _fields_ = (("id", c_int), ("padding", c_int), ("value", c_uint * 16))


class LaunchConfig(ctypes.Structure):
    _fields_ = (
        ("grid", c_uint * 3),
        ("block", c_uint * 3),
        ("shared", c_uint),
        ("stream", c_void_p),
        ("attributes", ctypes.POINTER(LaunchAttribute)),
        ("count", c_uint),
    )


@cache
def library() -> ctypes.CDLL:
    return ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")


def call(name: str, *arguments: object) -> None:
    if status := getattr(library(), name)(*arguments):
        library().cuGetErrorName(status, byref(error := c_char_p()))
        raise RuntimeError(f"{name} failed with {error.value.decode() if error.value else status}")


def create(name: str, *arguments: object) -> c_void_p:
    """For a function whose first parameter receives a handle."""
    call(name, byref(handle := c_void_p()), *arguments)
    return handle


def version() -> int:
    """The CUDA version that the driver is for, such as 12040; 0 without a driver."""
    try:
        return _count("cuDriverGetVersion")
    except (OSError, RuntimeError):
        return 0


@cache
def primary_context(index: int) -> int | None:
    return create("cuDevicePrimaryCtxRetain", index).value


def resource(context: int) -> Resource | None:
    """None with a driver that is older than green contexts."""
    if not hasattr(library(), "cuCtxGetDevResource"):
        return None
    found = Resource()
    call("cuCtxGetDevResource", c_void_p(context), byref(found), CU_DEV_RESOURCE_TYPE_SM)
    return found


def clusters(function: int, shared: int, most: int) -> dict[int, int]:
    """For each size up to `most` that the current context can run, how many it can at once.

    Each block of the kernel `function` has `shared` bytes. Sizes are powers of two from 2 on.
    """
    found, kernel = {}, c_void_p(function)
    with _stream() as stream:  # by which the driver knows a green context
        launch = LaunchConfig((_PROBE_BLOCKS, 1, 1), (_PROBE_THREADS, 1, 1), shared, stream)
        most = min(most, _count("cuOccupancyMaxPotentialClusterSize", kernel, byref(launch)))
        for size in (1 << bits for bits in range(1, most.bit_length())):
            shape = LaunchAttribute(CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, 0, (size, 1, 1))
            launch.attributes, launch.count = ctypes.pointer(shape), 1
            if at_once := _count("cuOccupancyMaxActiveClusters", kernel, byref(launch)):
                found[size] = at_once
    return found


def _count(name: str, *arguments: object) -> int:
    call(name, byref(count := c_int()), *arguments)
    return count.value


@contextmanager
def _stream() -> Iterator[c_void_p]:
    stream = create("cuStreamCreate", CU_STREAM_NON_BLOCKING)
    try:
        yield stream
    finally:
        call("cuStreamDestroy_v2", stream)
