"""DLPack arrays of other libraries as NumPy or CuPy views, and back."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from stedc.arrays import namespace
from stedc.interop.views import Library
from stedc.records import Array

_DLPACK_CUDA = (2, 13)  # device memory and managed memory


@contextmanager
def _ordered(like: Any) -> Iterator[None]:
    """DLPack orders our work after the producer's, but the producer may reuse the memory of an
    input as soon as the caller drops it. So the call ends by waiting for the GPU."""
    kind, ordinal = like.__dlpack_device__()
    if kind not in _DLPACK_CUDA:
        yield
        return
    from stedc.kernels.launch import runtime

    with runtime.on_device(ordinal):
        try:
            yield
        finally:
            runtime.synchronize()


def _view(x: Any) -> Array:
    if "bfloat16" in str(getattr(x, "dtype", "")) and (library := _library(x)):
        x = library.astype(x, library.float32)
    on_gpu = x.__dlpack_device__()[0] in _DLPACK_CUDA
    return (sys.modules["cupy"] if on_gpu else np).from_dlpack(x)


def _restore(like: Any, x: Array) -> Array:
    """x as an array of the library of `like`, if that can import one."""
    library = _library(like)
    return library.from_dlpack(namespace(x).asarray(x, order="C")) if library else x


def _library(x: Any) -> Any:
    if hasattr(x, "__array_namespace__"):
        return x.__array_namespace__()
    package = sys.modules.get(type(x).__module__.partition(".")[0])
    return package if hasattr(package, "from_dlpack") else None


DLPACK = Library(_ordered, _view, _restore, mark_changed=None)
