"""Sends every kernel and product of the solver to a green context.

It is not enough to make that context the current one: CuPy goes back to the primary context when it
copies an array. So each operation enters the green context by itself, on a stream there that waits
for the caller's stream, and that the caller's stream then waits for.
"""

import threading
from collections.abc import Callable
from ctypes import byref, c_uint, c_void_p
from functools import cache, partial
from types import ModuleType
from typing import TypeVar

from stedc.kernels.launch import driver
from stedc.kernels.launch.device import Device
from stedc.kernels.launch.operations import Call

T = TypeVar("T")

MULTIPROCESSORS = 16
CU_GREEN_CTX_DEFAULT_STREAM = 1

_lock = threading.RLock()  # a green context may be current to only one thread at a time


def adapt(name: str, module: ModuleType) -> None:
    if name == "runtime":
        device = module.device

        def device_inside() -> Device:
            module.current_context()
            return _inside(device)._replace(name=f"green context of {MULTIPROCESSORS}")

        module.device = device_inside
    else:
        binder = {"loader": "bind_launch", "cublas": "bind_gemm"}[name]
        bind = getattr(module, binder)
        setattr(module, binder, lambda *arguments: partial(_divert, bind(*arguments)))


def _divert(operation: Call, stream: int) -> None:
    with _lock:
        own, before, after = _beside(stream)
        _call("cuEventRecord", before, c_void_p(stream))
        _inside(partial(_call, "cuStreamWaitEvent", own, before, 0))
        try:
            _inside(partial(operation, own.value))
        finally:
            _inside(partial(_call, "cuEventRecord", after, own))
            _call("cuStreamWaitEvent", c_void_p(stream), after, 0)


@cache
def _beside(stream: int) -> tuple[c_void_p, c_void_p, c_void_p]:
    """A green stream for that one alone, since a capture takes it in, and an event for each."""
    own = driver.create("cuGreenCtxStreamCreate", _green()[0], driver.CU_STREAM_NON_BLOCKING, 0)
    new_event = partial(driver.create, "cuEventCreate", driver.CU_EVENT_DISABLE_TIMING)
    return own, new_event(), _inside(new_event)


def _inside(action: Callable[[], T]) -> T:
    with _lock:
        _call("cuCtxGetCurrent", byref(outside := c_void_p()))
        try:
            _call("cuCtxSetCurrent", _green()[1])
            return action()
        finally:
            _call("cuCtxSetCurrent", outside)


def _call(name: str, *arguments: object) -> None:
    """Not `driver.call`: the tests interrupt the solver's functions, and these must finish."""
    if status := getattr(driver.library(), name)(*arguments):
        raise RuntimeError(f"{name} failed with {status}")


@cache
def _green() -> tuple[c_void_p, c_void_p]:
    """On the first GPU: the green context, and the same as an ordinary one."""
    whole, part, parts = driver.Resource(), driver.Resource(), c_uint(1)
    _call("cuDeviceGetDevResource", 0, byref(whole), driver.CU_DEV_RESOURCE_TYPE_SM)
    split = byref(part), byref(parts), byref(whole), None, 0, MULTIPROCESSORS
    _call("cuDevSmResourceSplitByCount", *split)
    description = driver.create("cuDevResourceGenerateDesc", byref(part), 1)
    green = driver.create("cuGreenCtxCreate", description, 0, CU_GREEN_CTX_DEFAULT_STREAM)
    return green, driver.create("cuCtxFromGreenCtx", green)
