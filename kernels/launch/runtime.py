"""Devices, contexts, streams and memory, through CuPy."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import cache

import numpy as np

from stedc.kernels.launch import advice, driver, forks
from stedc.kernels.launch.cache import with_cache_advice
from stedc.kernels.launch.device import Device
from stedc.kernels.launch.operations import Call
from stedc.kernels.launch.source import compiler_options
from stedc.records import Array

try:
    import cupy
except OSError as error:  # CuPy makes the folder of its cache as it is imported
    raise with_cache_advice(error) from None
except ImportError as error:
    raise ImportError(advice.without_cupy(error, driver.version())) from error
if problem := advice.about_cupy(cupy.__version__, driver.version()):
    raise ImportError(problem)

# The driver puts kernels, and cuBLAS its own, in device memory that no library's pool holds.
ROOM_WANTED, ROOM_NEEDED = 512 << 20, 64 << 20  # bytes

empty = cupy.ndarray
# Each gives a library's cached device memory back to the driver.
cache_releasers: list[Callable[[], None]] = [
    lambda: cupy.get_default_memory_pool().free_all_blocks()
]

_PROBE = "template <int> __global__ void probe() {}"  # the driver counts clusters of some kernel
_UNCHANGED = nullcontext()


def require_device() -> None:
    """Raise RuntimeError, naming the cause, unless a GPU can be used."""
    try:
        cupy.cuda.runtime.getDeviceCount()
    except cupy.cuda.runtime.CUDARuntimeError as error:
        cause = advice.without_device(error, driver.version(), cupy.cuda.driver.get_build_version())
        raise RuntimeError(cause) from error
    describe(cupy.cuda.runtime.getDevice())


def device() -> Device:
    """As much of the current GPU as the current context may use."""
    whole = describe(cupy.cuda.runtime.getDevice())
    context, most = current_context(), driver.LARGEST_CLUSTER
    part = None if context == driver.primary_context(whole.ordinal) else driver.resource(context)
    if part and part.multiprocessors < whole.multiprocessors:
        whole = whole._replace(multiprocessors=part.multiprocessors)
        most = min(part.multiprocessors, part.together or driver.PORTABLE_CLUSTER)
    try:
        return _with_clusters(whole, context, most)
    except MemoryError:  # no kernel can be loaded, which the solve goes on to report
        return whole._replace(largest_cluster=1)


def versions() -> str:
    major, minor = cupy.cuda.nvrtc.getVersion()
    return f"A driver for CUDA {advice.dotted(driver.version())}, and NVRTC {major}.{minor}"


def ordinal(x: object) -> int:
    """Of the GPU that holds x; -1 for anything but a CuPy array."""
    return x.data.device_id if isinstance(x, cupy.ndarray) else -1


def on_device(index: int) -> AbstractContextManager:
    """A context in which that GPU is the current one."""
    if cupy.cuda.runtime.getDevice() != index:
        return cupy.cuda.Device(index)
    current_context()
    return _UNCHANGED


def current_stream() -> int:
    current_context()
    return cupy.cuda.get_current_stream().ptr


def fork(stream: int) -> forks.Fork:
    return forks.of(stream, current_context())


def synchronize() -> None:
    cupy.cuda.get_current_stream().synchronize()


def address(x: Array) -> int:
    return x.data.ptr


def free_bytes() -> int:
    """On the device and in CuPy's default pool, within that pool's limit if it has one."""
    pool = cupy.get_default_memory_pool()
    free = _unreserved_bytes() + pool.free_bytes()
    return min(free, pool.get_limit() - pool.used_bytes()) if pool.get_limit() else free


def to_device(x: np.ndarray) -> Array:
    require_device()
    return cupy.asarray(x)


def to_host(x: Array) -> np.ndarray:
    """Waits for x."""
    context = current_context()
    if context == driver.primary_context(cupy.cuda.runtime.getDevice()):
        return x.get()
    synchronize()  # CuPy copies in the primary context, and leaves that the current one
    try:
        return x.get()
    finally:
        cupy.cuda.driver.ctxSetCurrent(context)


def make_room() -> bool:
    """Empty the caches if little else is free for loading kernels. Returns whether much is now."""
    if _unreserved_bytes() < ROOM_WANTED:
        for release in cache_releasers:
            release()
    return _unreserved_bytes() >= ROOM_WANTED


def bind_clear(words: np.ndarray) -> Call:
    """The words are an address and a number of bytes."""
    return lambda stream: cupy.cuda.runtime.memsetAsync(int(words[0]), 0, int(words[1]), stream)


def current_context() -> int:
    """The current one. Choosing a device would replace it, so only a new thread does that."""
    if not (context := cupy.cuda.driver.ctxGetCurrent()):
        cupy.cuda.runtime.setDevice(cupy.cuda.runtime.getDevice())
        context = cupy.cuda.driver.ctxGetCurrent()
    return context


def _unreserved_bytes() -> int:
    return cupy.cuda.runtime.memGetInfo()[0]


def require_room() -> None:
    """A kernel that once failed to load for want of memory stays broken, so none may try."""
    if not make_room() and (free := _unreserved_bytes()) < ROOM_NEEDED:
        raise MemoryError(
            f"loading kernels needs {ROOM_NEEDED:,} bytes of device memory, and {free:,} are free"
        )


def load_function(code: str, expression: str, card: Device, large_clusters: bool) -> cupy.RawKernel:
    """A kernel that may take all of a block's shared memory."""
    options = compiler_options(card.capability, cupy.cuda.nvrtc.getVersion())
    require_room()
    try:
        module = cupy.RawModule(code=code, options=options, name_expressions=[expression])
        function = module.get_function(expression)
    except OSError as error:
        raise with_cache_advice(error) from None
    function.max_dynamic_shared_size_bytes = card.shared_bytes - function.shared_size_bytes
    if large_clusters:
        allowed = driver.CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED
        cupy.cuda.driver.funcSetAttribute(function.kernel.ptr, allowed, 1)
    return function


@cache
def describe(index: int) -> Device:
    """The whole card. Its `largest_cluster` is only a bound, until `device` has asked a context."""
    properties = cupy.cuda.runtime.getDeviceProperties(index)
    name, capability = properties["name"].decode(), 10 * properties["major"] + properties["minor"]
    if problem := advice.about_card(name, capability, _nvrtc_version):
        raise RuntimeError(problem)
    attribute = cupy.cuda.runtime.deviceGetAttribute
    has_clusters = capability >= 90 and attribute(driver.CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH, index)
    ratio = attribute(driver.CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO, index)
    return Device(
        name=name,
        capability=capability,
        multiprocessors=properties["multiProcessorCount"],
        shared_bytes=properties["sharedMemPerBlockOptin"],
        largest_cluster=driver.LARGEST_CLUSTER if has_clusters else 1,
        float64_ratio=ratio,
        ordinal=index,
    )


def _nvrtc_version() -> tuple[int, int]:
    try:
        return cupy.cuda.nvrtc.getVersion()
    except RuntimeError as error:  # CuPy loads it on first use
        cause = advice.without_nvrtc(error, cupy.cuda.driver.get_build_version())
        raise RuntimeError(cause) from error


@cache
def _with_clusters(card: Device, context: int, most: int) -> Device:
    """`context` is the current one. Clusters are counted with a multiprocessor to each block."""
    if card.largest_cluster == 1:
        return card
    try:
        probe = load_function(_PROBE, "probe<0>", card, large_clusters=True)
    finally:  # CuPy loads in the primary context, and leaves that the current one
        cupy.cuda.driver.ctxSetCurrent(context)
    at_once = driver.clusters(probe.kernel.ptr, probe.max_dynamic_shared_size_bytes, most)
    if not at_once:
        return card._replace(largest_cluster=1)
    usual = max(size for size in at_once if size <= driver.PORTABLE_CLUSTER)
    share = min(1, usual * at_once[usual] / card.multiprocessors)
    return card._replace(largest_cluster=max(at_once), cluster_share=share)
