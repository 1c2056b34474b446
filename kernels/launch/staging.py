"""Large copies between host and GPU, through a little pinned memory.

The driver stages pageable memory itself, but on one thread, at a tenth of the bus's rate. Here each
of a few threads takes pieces of the array through a pinned buffer of its own.
"""

import ctypes
import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from mmap import PAGESIZE

import numpy as np

from stedc.kernels.launch import driver
from stedc.kernels.launch.driver import cuda
from stedc.records import Array

PIECE = 4 << 20  # bytes
THREADS = min(8, os.cpu_count() or 1)  # of one copy, and a copy each way may run at once
STAGED_FROM = 2 * PIECE  # bytes

_own = threading.local()


def upload(host: np.ndarray, device: Array) -> None:
    """Both are C-contiguous, and no stream may be using `device`."""

    def copy(piece: np.ndarray, start: int) -> None:
        pinned = _pinned()[: len(piece)]
        pinned[...] = piece
        _copy(device.data.ptr + start, pinned.ctypes.data, len(piece))

    _for_each_piece(copy, host, device)


def download(device: Array, host: np.ndarray) -> None:
    """Likewise."""

    def copy(piece: np.ndarray, start: int) -> None:
        pinned = _pinned()[: len(piece)]
        _copy(pinned.ctypes.data, device.data.ptr + start, len(piece))
        piece[...] = pinned

    _for_each_piece(copy, host, device)


def map_pages(host: np.ndarray, device: Array) -> None:
    """Fresh memory costs a fault for each page, which is better paid while the GPU still works."""
    _for_each_piece(lambda piece, _: piece[::PAGESIZE].fill(0), host, device)


def _for_each_piece(
    work: Callable[[np.ndarray, int], None], host: np.ndarray, device: Array
) -> None:
    data, context = host.reshape(-1).view(np.uint8), driver.primary_context(device.data.device_id)
    starts = range(0, len(data), PIECE)

    def take_turns(thread: int) -> None:
        driver.call(cuda.cuCtxSetCurrent, context)
        for start in starts[thread::THREADS]:
            work(data[start : start + PIECE], start)

    list(_threads().map(take_turns, range(min(THREADS, len(starts)))))


def _copy(to: int, source: int, size: int) -> None:
    stream = cuda.CUstream(cuda.CU_STREAM_PER_THREAD)
    driver.call(cuda.cuMemcpyAsync, to, source, size, stream)
    driver.call(cuda.cuStreamSynchronize, stream)


def _pinned() -> np.ndarray:
    if not hasattr(_own, "pinned"):
        address = driver.call(cuda.cuMemHostAlloc, PIECE, cuda.CU_MEMHOSTALLOC_PORTABLE)
        _own.pinned = np.ctypeslib.as_array((ctypes.c_uint8 * PIECE).from_address(address))
    return _own.pinned


@cache
def _threads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(2 * THREADS, "stedc-staging")
