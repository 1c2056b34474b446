"""All that the launchers need of CuPy and cuBLAS: compile, launch, allocate, multiply.

Everything is queued on CuPy's current stream and device, and nothing here waits unless it says so.
"""

import ctypes
import struct
import threading
from functools import cache

import numpy as np

from stedc.kernels.limits import Device
from stedc.kernels.source import OPTIONS, Kernel, assemble, fields
from stedc.records import Array

try:
    import cupy
    from cuda.pathfinder import load_nvidia_dynamic_lib
except ImportError as error:
    raise ImportError("running on a GPU needs CuPy: install stedc's extra `cuda13`") from error

empty = cupy.empty
zeros = cupy.zeros

_NON_PORTABLE_CLUSTER_SIZE_ALLOWED = 14
_OPERATIONS = {"N": 0, "C": 2}
_per_thread = threading.local()


def require_device() -> None:
    """Raise RuntimeError, naming the cause, unless a GPU can be used."""
    try:
        cupy.cuda.runtime.getDeviceCount()
    except cupy.cuda.runtime.CUDARuntimeError as error:
        raise RuntimeError(f"no GPU with a CUDA 13 driver was found ({error})") from error


def device() -> Device:
    return _describe(cupy.cuda.runtime.getDevice())


def to_device(x: np.ndarray) -> Array:
    require_device()
    return cupy.asarray(x)


def to_host(x: Array) -> np.ndarray:
    """Waits for x."""
    return x.get()


def synchronize() -> None:
    cupy.cuda.get_current_stream().synchronize()


def launch(kernel: Kernel, blocks: int, threads: int, *arguments: object, shared: int = 0) -> None:
    """Arguments are arrays, None, integers, or tuples of those, which arrive as structs."""
    packed = tuple([_pack(x) if isinstance(x, tuple) else x for x in arguments])
    _load(kernel, cupy.cuda.runtime.getDevice())((blocks,), (threads,), packed, shared_mem=shared)


def gemm(a: Array, b: Array, out: Array, form: str = "NN", subtract: bool = False) -> None:
    """out = op(a) op(b), or out -= op(a) op(b), for batches of matrices with contiguous rows.

    The letters of `form` say what op does to a and to b: "N" nothing, "C" the conjugate transpose.
    """
    batch, rows, columns = out.shape
    routine, zero, one, minus_one = _gemm_routine(out.dtype.char)
    alpha, beta = (minus_one, one) if subtract else (one, zero)
    # cuBLAS reads by columns, so it is asked for the transposed product.
    status = routine(
        *(_blas_handle(), _OPERATIONS[form[1]], _OPERATIONS[form[0]]),
        *(columns, rows, a.shape[2 if form[0] == "N" else 1]),
        *(alpha, *_operand(b), *_operand(a), beta, *_operand(out), batch),
    )
    _check_blas(status)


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
    )


@cache
def _load(kernel: Kernel, index: int) -> cupy.RawKernel:
    limits = _describe(index)
    module = cupy.RawModule(
        code=assemble(kernel.file),
        options=OPTIONS,
        name_expressions=[kernel.expression],
        enable_cooperative_groups=kernel.cooperative,
    )
    function = module.get_function(kernel.expression)
    function.max_dynamic_shared_size_bytes = limits.shared_bytes - function.shared_size_bytes
    if kernel.cluster > 8:
        cupy.cuda.driver.funcSetAttribute(
            function.kernel.ptr, _NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1
        )
    return function


def _pack(record: tuple) -> np.ndarray:
    words = [x.data.ptr if isinstance(x, cupy.ndarray) else x or 0 for x in fields(record)]
    return np.frombuffer(struct.pack(f"{len(words)}q", *words), _struct_dtype(len(words)))


@cache
def _struct_dtype(words: int) -> np.dtype:
    return np.dtype([("words", np.int64, (words,))])


@cache
def _blas() -> ctypes.CDLL:
    """cuBLAS itself, since CuPy's wrappers refuse to run while a graph is captured."""
    return ctypes.CDLL(load_nvidia_dynamic_lib("cublas").abs_path)


def _blas_handle() -> ctypes.c_void_p:
    """This thread's handle for the current device, set to the current stream."""
    handles = vars(_per_thread)
    key = str(cupy.cuda.runtime.getDevice())
    if key not in handles:
        handle = ctypes.c_void_p()
        _check_blas(_blas().cublasCreate_v2(ctypes.byref(handle)))
        handles[key] = handle
    stream = ctypes.c_void_p(cupy.cuda.get_current_stream().ptr)
    _check_blas(_blas().cublasSetStream_v2(handles[key], stream))
    return handles[key]


@cache
def _gemm_routine(char: str) -> tuple:
    """The routine for a dtype, then the bytes of 0, 1 and -1 in that dtype."""
    routine = getattr(_blas(), f"cublas{'SDCZ'['fdFD'.index(char)]}gemmStridedBatched")
    pointer, integer = ctypes.c_void_p, ctypes.c_int
    matrix = (pointer, integer, ctypes.c_longlong)
    routine.argtypes = (
        pointer,
        *[integer] * 5,
        pointer,
        *matrix,
        *matrix,
        pointer,
        *matrix,
        integer,
    )
    return routine, *(np.array(x, char).tobytes() for x in (0, 1, -1))


def _operand(x: Array) -> tuple[int, int, int]:
    matrix_stride, row_stride, _ = x.strides
    return x.data.ptr, max(row_stride // x.itemsize, x.shape[2]), matrix_stride // x.itemsize


def _check_blas(status: int) -> None:
    if status != 0:
        raise RuntimeError(f"cuBLAS failed with status {status}")
