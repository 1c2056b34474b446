"""Sends every kernel and product of the solver to a green context.

It is not enough to make that context the current one: CuPy goes back to the primary context when it
copies an array. So each operation enters the green context by itself, on a stream there that waits
for the caller's stream, and that the caller's stream then waits for.
"""

import threading
from collections.abc import Callable
from functools import cache, partial
from typing import Any, TypeVar

from stedc.gpu.device import Device
from stedc.gpu.operations import Enqueue
from stedc.kernels.launch.driver import cuda

T = TypeVar("T")

MULTIPROCESSORS = 16

_lock = threading.RLock()  # a green context may be current to only one thread at a time


def diverted(usual: type) -> type:
    class Green(usual):
        def device(self) -> Device:
            self.context()
            return _inside(super().device)._replace(name=f"green context of {MULTIPROCESSORS}")

        def bind_launch(self, *arguments: Any) -> Enqueue:
            return partial(_divert, super().bind_launch(*arguments))

        def bind_gemm(self, *arguments: Any) -> Enqueue:
            return partial(_divert, super().bind_gemm(*arguments))

    return Green


def _divert(operation: Enqueue, stream: int) -> None:
    with _lock:
        own, before, after = _beside(stream)
        _call(cuda.cuEventRecord, before, stream)
        _inside(partial(_call, cuda.cuStreamWaitEvent, own, before, 0))
        try:
            _inside(partial(operation, int(own)))
        finally:
            _inside(partial(_call, cuda.cuEventRecord, after, own))
            _call(cuda.cuStreamWaitEvent, stream, after, 0)


@cache
def _beside(stream: int) -> tuple[Any, Any, Any]:
    """A green stream for that one alone, since a capture takes it in, and an event for each."""
    flags = cuda.CUstream_flags.CU_STREAM_NON_BLOCKING
    new_event = partial(_call, cuda.cuEventCreate, cuda.CUevent_flags.CU_EVENT_DISABLE_TIMING)
    return (
        _call(cuda.cuGreenCtxStreamCreate, _green()[0], flags, 0),
        new_event(),
        _inside(new_event),
    )


def _inside(action: Callable[[], T]) -> T:
    with _lock:
        outside = _call(cuda.cuCtxGetCurrent)
        try:
            _call(cuda.cuCtxSetCurrent, _green()[1])
            return action()
        finally:
            _call(cuda.cuCtxSetCurrent, outside)


def _call(function: Callable[..., tuple], *arguments: object) -> Any:
    """Not `driver.call`: the tests interrupt the solver's functions, and these must finish."""
    status, *results = function(*arguments)
    if status:
        raise RuntimeError(f"{function.__name__} failed with {status.name}")
    return results[0] if results else None


@cache
def _green() -> tuple[Any, Any]:
    """On the first GPU: the green context, and the same as an ordinary one."""
    whole = _call(cuda.cuDeviceGetDevResource, 0, cuda.CUdevResourceType.CU_DEV_RESOURCE_TYPE_SM)
    parts = _call(cuda.cuDevSmResourceSplitByCount, 1, whole, 0, MULTIPROCESSORS)
    description = _call(cuda.cuDevResourceGenerateDesc, parts[:1], 1)
    flags = cuda.CUgreenCtxCreate_flags.CU_GREEN_CTX_DEFAULT_STREAM
    green = _call(cuda.cuGreenCtxCreate, description, 0, flags)
    return green, _call(cuda.cuCtxFromGreenCtx, green)
