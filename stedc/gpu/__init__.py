"""The GPU as the rest of the package sees it: one `Runtime`, which is made when first needed."""

from collections.abc import Callable
from functools import cache

from stedc.gpu.interface import Runtime

# Each gives a library's cached device memory back to the driver, which needs some to load kernels.
cache_releasers: list[Callable[[], None]] = []
_makers: list[Callable[[], Runtime]] = []


def install(make: Callable[[], Runtime]) -> None:
    """The package installs CuPy's runtime, and the tests put their stand-in in its place."""
    _makers[:] = [make]
    runtime.cache_clear()


@cache
def runtime() -> Runtime:
    return _makers[0]()
