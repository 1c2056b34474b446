"""Arrays that the stand-in keeps apart from the host's, as CuPy does, with a count of transfers.

The stand-in's own arrays are NumPy's, so they hide code that mixes the two or that copies much.
"""

import sys
from types import SimpleNamespace

import numpy as np
import pytest

from stedc.arrays import find_all, map_arrays
from stedc.gpu import runtime
from tests.support.checks import is_stand_in


def _called(function, arguments, options):
    given = arguments, tuple(options.values())
    if any(not isinstance(x, Resident) and x.ndim for x in find_all(given)):
        raise TypeError(f"{function.__name__} got an array of the host")
    arguments, values = map_arrays(np.asarray, given)
    return _resident(function(*arguments, **dict(zip(options, values, strict=True))))


def _resident(result):
    if isinstance(result, np.generic):
        result = np.asarray(result)
    return map_arrays(lambda x: x.view(Resident), result)


class Resident(np.ndarray):
    def __array_ufunc__(self, ufunc, method, *inputs, **options):
        return _called(getattr(ufunc, method), inputs, options)

    def __array_function__(self, function, types, arguments, options):
        return _called(function, arguments, options)

    def __setitem__(self, index, value):
        _called(np.ndarray.__setitem__, (self, index, value), {})


class _Module:
    """NumPy's functions, which take and return resident arrays."""

    ndarray = Resident

    def __init__(self, module):
        self._module = module

    def asarray(self, *arguments, **options):
        return _resident(np.asarray(*arguments, **options))

    def __getattr__(self, name):
        found = getattr(self._module, name)
        if name == "linalg":
            return _Module(found)
        return lambda *arguments, **options: _called(found, arguments, options)


@pytest.fixture
def transfers(cuda, fresh_programs, monkeypatch):
    """Its `to_host` lists the entries of each array that has left the device."""
    gpu, seen = runtime(), SimpleNamespace(to_host=[])
    to_host, empty = gpu.to_host, gpu.empty
    if is_stand_in(cuda):
        monkeypatch.setitem(sys.modules, "cupy", _Module(np))
        monkeypatch.setattr(gpu, "to_device", lambda x: np.array(x).view(Resident))
        monkeypatch.setattr(gpu, "empty", lambda *x: empty(*x).view(Resident))
    monkeypatch.setattr(gpu, "to_host", lambda x: seen.to_host.append(x.size) or to_host(x))
    return seen
