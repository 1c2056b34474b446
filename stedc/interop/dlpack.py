"""DLPack arrays of other libraries as NumPy or CuPy views, and back.

Such an array need not even have a shape, so the whole public call is made on its view.
"""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from stedc.arrays import map_arrays, namespace
from stedc.factors import Factor
from stedc.gpu import runtime
from stedc.interop.libraries import check_one_device, check_together, library_of
from stedc.records import Array, Factored

_DLPACK_CUDA = (2, 13)  # device memory and managed memory


def is_among(arguments: Iterable[Any]) -> bool:
    for x in arguments:  # every call comes here, and a generator would be slower
        if (hasattr(x, "__dlpack__") or type(x) is Factor) and library_of(_array(x)) == "dlpack":
            return True
    return False


def call_on_views(function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """The arrays may be immutable, so none is overwritten."""
    given = *args, *kwargs.values()
    arrays = [x for x in map(_array, given) if hasattr(x, "__dlpack__")]
    like = next(x for x in arrays if library_of(x) == "dlpack")
    check_together(like, [x for x in given if hasattr(x, "__dlpack__")])
    check_one_device([x.__dlpack_device__() for x in arrays if not isinstance(x, np.ndarray)])

    def viewed(x: Any) -> Any:
        if isinstance(x, Factor):
            return replace(x, parts=Factored(*map(viewed, x.parts)))
        return view(x) if library_of(x) == "dlpack" else x

    with ordered(like):
        kept = {name: viewed(x) for name, x in kwargs.items() if not name.startswith("overwrite_")}
        results, back = function(*map(viewed, args), **kept), partial(restore, like)
        if isinstance(results, Factor):
            return replace(results, parts=map_arrays(back, results.parts))
        return map_arrays(back, results)


def _array(x: Any) -> Any:
    return x.parts.matrix if type(x) is Factor else x


@contextmanager
def ordered(like: Any) -> Iterator[None]:
    """DLPack orders our work after the producer's, but the producer may reuse the memory of an
    input as soon as the caller drops it. So the call ends by waiting for the GPU."""
    kind, ordinal = like.__dlpack_device__()
    if kind not in _DLPACK_CUDA:
        yield
        return
    with runtime().on_device(ordinal):
        try:
            yield
        finally:
            runtime().synchronize()


def view(x: Any) -> Array:
    if "bfloat16" in str(getattr(x, "dtype", "")) and (library := _library(x)):
        x = library.astype(x, library.float32)
    on_gpu = x.__dlpack_device__()[0] in _DLPACK_CUDA
    return (sys.modules["cupy"] if on_gpu else np).from_dlpack(x)


def restore(like: Any, x: Array) -> Array:
    """x as an array of the library of `like`, if that can import one."""
    library = _library(like)
    return library.from_dlpack(namespace(x).asarray(x, order="C")) if library else x


def _library(x: Any) -> Any:
    if hasattr(x, "__array_namespace__"):
        return x.__array_namespace__()
    package = sys.modules.get(type(x).__module__.partition(".")[0])
    return package if hasattr(package, "from_dlpack") else None
