"""All that is needed of CuPy and cuBLAS: compile, allocate, launch, multiply.

Each `bind_*` returns a call that queues one operation on a stream. The call reads the operation's
addresses from `words` anew each time, so that a traced solve can be replayed on other arrays.
"""

import ctypes
import os
from collections import defaultdict
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from functools import cache

import numpy as np

from stedc.kernels.launch.cache import with_cache_advice
from stedc.kernels.launch.device import Device
from stedc.kernels.launch.operations import Gemm, Kernel, Launch
from stedc.kernels.launch.source import OPTIONS, assemble
from stedc.records import Array

try:
    import cupy
    from cuda.pathfinder import load_nvidia_dynamic_lib
except OSError as error:  # CuPy makes the folder of its cache as it is imported
    raise with_cache_advice(error) from None
except ImportError as error:
    raise ImportError(
        f"running on a GPU needs CuPy ({error}): install stedc's extra `cuda13`, "
        'or pip install "cupy-cuda13x[ctk]"'
    ) from error

Call = Callable[[int], None]

BLAS_WORKSPACE = 32 << 20  # what cuBLAS recommends for Hopper

# The driver puts kernels, and cuBLAS its own, in device memory that no library's pool holds.
ROOM_WANTED, ROOM_NEEDED = 512 << 20, 64 << 20  # bytes

empty = cupy.ndarray
# Each gives a library's cached device memory back to the driver.
cache_releasers: list[Callable[[], None]] = [
    lambda: cupy.get_default_memory_pool().free_all_blocks()
]

_NON_PORTABLE_CLUSTER_SIZE_ALLOWED = 14
_BLAS_ALLOCATION_FAILED = 3
_COMPILING_THREADS = 8
_OPERATIONS = {"N": 0, "C": 2}
# cublasComputeType_t. No environment variable turns a pedantic one into TF32 or into an emulation.
# In double precision it also forgoes the tensor cores, so there it is kept for when it is needed.
_SINGLE_PEDANTIC, _DOUBLE, _DOUBLE_PEDANTIC = 69, 70, 71
_DATA_TYPES = {"f": 0, "d": 1, "F": 4, "D": 5}  # cudaDataType
_DEFAULT_ALGORITHM = -1
_MULTIPROCESSORS, _RESOURCE_WORDS = 1, 64  # CUdevResourceType, and room for a CUdevResource
_SM_COUNT_WORD = 24  # where that holds smCount
_UNCHANGED = nullcontext()
_idle_handles: defaultdict[int, list[ctypes.c_void_p]] = defaultdict(list)  # by device


def require_device() -> None:
    """Raise RuntimeError, naming the cause, unless a GPU can be used."""
    try:
        cupy.cuda.runtime.getDeviceCount()
    except cupy.cuda.runtime.CUDARuntimeError as error:
        version = cupy.cuda.runtime.driverGetVersion()
        advice = "install an NVIDIA driver of release 580 or later, for CUDA 13"
        if version == 0:
            cause = f"no NVIDIA driver was found: {advice}"
        elif version < 13000:
            cause = (
                f"the NVIDIA driver is for CUDA {version // 1000}.{version % 1000 // 10}: {advice}"
            )
        else:
            cause = (
                f"the NVIDIA driver finds no GPU ({error}): see nvidia-smi and CUDA_VISIBLE_DEVICES"
            )
        raise RuntimeError(cause) from error


def device() -> Device:
    """As much of the current GPU as the current context may use."""
    whole = _describe(cupy.cuda.runtime.getDevice())
    context = _context()
    if context == _primary_context(whole.ordinal):
        return whole
    resource = (ctypes.c_uint * _RESOURCE_WORDS)()
    _check_driver(
        _driver().cuCtxGetDevResource(ctypes.c_void_p(context), resource, _MULTIPROCESSORS)
    )
    if resource[_SM_COUNT_WORD] == whole.multiprocessors:
        return whole
    # A green context's multiprocessors need not lie together as a cluster's must.
    return whole._replace(multiprocessors=resource[_SM_COUNT_WORD], largest_cluster=1)


def ordinal(x: object) -> int:
    """Of the GPU that holds x; -1 for anything but a CuPy array."""
    return x.data.device_id if isinstance(x, cupy.ndarray) else -1


def on_device(index: int) -> AbstractContextManager:
    """A context in which that GPU is the current one."""
    if cupy.cuda.runtime.getDevice() != index:
        return cupy.cuda.Device(index)
    _context()
    return _UNCHANGED


def current_stream() -> int:
    _context()
    return cupy.cuda.get_current_stream().ptr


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
    return x.get()


def make_room() -> bool:
    """Empty the caches if little else is free for loading kernels. Returns whether much is now."""
    if _unreserved_bytes() < ROOM_WANTED:
        for release in cache_releasers:
            release()
    return _unreserved_bytes() >= ROOM_WANTED


def load_all(kernels: Iterable[Kernel]) -> None:
    """Compile, side by side, those that are in no cache."""
    index, context = cupy.cuda.runtime.getDevice(), _context()

    def load(kernel: Kernel) -> None:
        cupy.cuda.driver.ctxSetCurrent(context)
        _load(kernel, index)

    with ThreadPoolExecutor(_COMPILING_THREADS) as threads:
        list(threads.map(load, kernels))


def bind_clear(words: np.ndarray) -> Call:
    """The words are an address and a number of bytes."""
    return lambda stream: cupy.cuda.runtime.memsetAsync(int(words[0]), 0, int(words[1]), stream)


def bind_launch(launch: Launch, words: np.ndarray) -> Call:
    function = _load(launch.kernel, cupy.cuda.runtime.getDevice()).kernel.ptr
    grid = (function, launch.blocks, 1, 1, launch.threads, 1, 1, launch.shared)
    arguments = words.ctypes.data + words.itemsize * np.array(launch.bounds)
    pointer = arguments.ctypes.data

    def call(stream: int, _alive: object = (words, arguments)) -> None:
        if launch.kernel.cooperative:
            cupy.cuda.driver.launchCooperativeKernel(*grid, stream, pointer)
        else:
            cupy.cuda.driver.launchKernel(*grid, stream, pointer, 0)

    return call


def bind_gemm(gemm: Gemm, words: np.ndarray) -> Call:
    routine, kind, compute = _gemm_routine(), _DATA_TYPES[gemm.dtype.char], _SINGLE_PEDANTIC
    if gemm.dtype.char in "dD":
        emulated = os.environ.get("CUBLAS_EMULATE_DOUBLE_PRECISION", "0") != "0"
        compute = _DOUBLE_PEDANTIC if emulated else _DOUBLE
    alpha, beta = (np.array(x, gemm.dtype).tobytes() for x in (gemm.alpha, gemm.beta))
    (_, *a_shape), _, (batch, rows, columns) = gemm.shapes
    of_a, of_b, of_out = ((kind, row, matrix) for matrix, row in gemm.strides)
    # cuBLAS reads by columns, so it is asked for the transposed product.
    forms = _OPERATIONS[gemm.form[1]], _OPERATIONS[gemm.form[0]]
    head = (*forms, columns, rows, a_shape[gemm.form[0] == "N"], alpha)
    idle = _idle_handles[cupy.cuda.runtime.getDevice()]
    if not idle:  # a handle takes device memory, which must not run out once a solve has begun
        idle.append(_new_blas_handle())

    def call(stream: int) -> None:
        a, b, out, scratch = words.tolist()
        handle = _take_blas_handle(idle, stream, scratch)
        status = routine(
            handle,
            *head,
            b,
            *of_b,
            a,
            *of_a,
            beta,
            out,
            *of_out,
            batch,
            compute,
            _DEFAULT_ALGORITHM,
        )
        idle.append(handle)
        _check_blas(status)

    return call


def _context() -> int:
    """The current one. Choosing a device would replace it, so only a new thread does that."""
    if not (context := cupy.cuda.driver.ctxGetCurrent()):
        cupy.cuda.runtime.setDevice(cupy.cuda.runtime.getDevice())
        context = cupy.cuda.driver.ctxGetCurrent()
    return context


@cache
def _primary_context(index: int) -> int | None:
    context = ctypes.c_void_p()
    _check_driver(_driver().cuDevicePrimaryCtxRetain(ctypes.byref(context), index))
    return context.value


@cache
def _driver() -> ctypes.CDLL:
    return ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")


def _check_driver(status: int) -> None:
    if status != 0:
        raise cupy.cuda.driver.CUDADriverError(status)


def _unreserved_bytes() -> int:
    return cupy.cuda.runtime.memGetInfo()[0]


def _require_room() -> None:
    """A kernel that once failed to load for want of memory stays broken, so none may try."""
    if not make_room() and (free := _unreserved_bytes()) < ROOM_NEEDED:
        raise MemoryError(
            f"loading kernels needs {ROOM_NEEDED:,} bytes of device memory, and {free:,} are free"
        )


@cache
def _describe(index: int) -> Device:
    properties = cupy.cuda.runtime.getDeviceProperties(index)
    if properties["major"] < 8:
        raise RuntimeError("the kernels need a GPU of compute capability 8.0 or later")
    return Device(
        name=properties["name"].decode(),
        multiprocessors=properties["multiProcessorCount"],
        shared_bytes=properties["sharedMemPerBlockOptin"],
        largest_cluster=16 if properties["major"] in (9, 10) else 1,
        ordinal=index,
    )


@cache
def _load(kernel: Kernel, index: int) -> cupy.RawKernel:
    code, expression = assemble(kernel.file), kernel.expression
    _require_room()
    try:
        module = cupy.RawModule(code=code, options=OPTIONS, name_expressions=[expression])
        function = module.get_function(expression)
    except OSError as error:
        raise with_cache_advice(error) from None
    function.max_dynamic_shared_size_bytes = (
        _describe(index).shared_bytes - function.shared_size_bytes
    )
    if kernel.cluster > 8:
        cupy.cuda.driver.funcSetAttribute(
            function.kernel.ptr, _NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1
        )
    return function


@cache
def _blas() -> ctypes.CDLL:
    """cuBLAS itself, since CuPy's wrappers refuse to run while a graph is captured."""
    return ctypes.CDLL(load_nvidia_dynamic_lib("cublas").abs_path)


def _new_blas_handle() -> ctypes.c_void_p:
    _require_room()
    handle = ctypes.c_void_p()
    _check_blas(_blas().cublasCreate_v2(ctypes.byref(handle)))
    return handle


def _take_blas_handle(idle: list[ctypes.c_void_p], stream: int, scratch: int) -> ctypes.c_void_p:
    """A handle that no other thread is using, set to the stream and the scratch memory.

    Handles are pooled, so one that was made before a capture serves the thread that captures.
    """
    try:
        handle = idle.pop()
    except IndexError:
        handle = _new_blas_handle()
    _check_blas(_blas().cublasSetStream_v2(handle, ctypes.c_void_p(stream)))
    workspace = ctypes.c_void_p(scratch), ctypes.c_size_t(BLAS_WORKSPACE)
    _check_blas(_blas().cublasSetWorkspace_v2(handle, *workspace))
    return handle


@cache
def _gemm_routine() -> Callable[..., int]:
    routine = _blas().cublasGemmStridedBatchedEx
    pointer, integer = ctypes.c_void_p, ctypes.c_int
    matrix = (pointer, integer, integer, ctypes.c_longlong)
    routine.argtypes = (
        pointer,
        *[integer] * 5,
        pointer,
        *matrix,
        *matrix,
        pointer,
        *matrix,
        *[integer] * 3,
    )
    return routine


def _check_blas(status: int) -> None:
    if status == _BLAS_ALLOCATION_FAILED:
        raise MemoryError(f"cuBLAS ran out of device memory, with {free_bytes():,} bytes free")
    if status != 0:
        raise RuntimeError(f"cuBLAS failed with status {status}")
