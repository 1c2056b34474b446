"""Compiles kernels with NVRTC, loads them, and launches them."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np

from stedc.kernels.launch.driver import PORTABLE_CLUSTER
from stedc.kernels.launch.operations import Call, Kernel, Launch
from stedc.kernels.launch.runtime import cupy, current_context, describe, load_function
from stedc.kernels.launch.source import translation_unit

_COMPILING_THREADS = 8


def load_all(kernels: Iterable[Kernel]) -> None:
    """Compile, side by side, those that are in no cache."""
    index, context = cupy.cuda.runtime.getDevice(), current_context()

    def load(kernel: Kernel) -> None:
        cupy.cuda.driver.ctxSetCurrent(context)
        _load(kernel, index)

    with ThreadPoolExecutor(_COMPILING_THREADS) as threads:
        list(threads.map(load, kernels))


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


@cache
def _load(kernel: Kernel, index: int) -> cupy.RawKernel:
    code, large_clusters = translation_unit(kernel.file), kernel.cluster > PORTABLE_CLUSTER
    return load_function(code, kernel.expression, describe(index), large_clusters)
