"""Lets a function of NumPy and CuPy arrays take and return the arrays of other libraries."""

import sys
from collections.abc import Callable, Sequence
from functools import cache, lru_cache, partial, wraps
from importlib import import_module
from inspect import signature
from typing import Any, ParamSpec, TypeVar

import numpy as np

from stedc.arrays import is_lazy, map_arrays, namespace
from stedc.interop.dlpack import _ordered, _restore, _view

P = ParamSpec("P")
R = TypeVar("R")

Parameter = tuple[int, str]  # a parameter's position and name


def any_array(
    *names: str, shortcut: str | None = None, lazy: bool = False
) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Decorate a function whose parameters `names` are arrays, or None.

    It sees torch tensors and other DLPack arrays as NumPy or CuPy views, and runs on their device
    and stream. The arrays that it returns, alone or in tuples, become that library's again.
    `overwrite_<name>` is honoured for tensors only: other libraries' arrays may be immutable.
    `shortcut` names a module whose `solve` gets the first try at a call on one CUDA tensor.
    With `lazy`, a call on a Dask array goes to the function of the same name in `lazy/front.py`.
    """

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        order = list(signature(function).parameters)
        places = [(order.index(name), name) for name in names]
        flags = {x: (order.index(f), f) for x in names if (f := f"overwrite_{x}") in order}

        @wraps(function)
        def call(*args: P.args, **kwargs: P.kwargs) -> R:
            for position, name in places:
                x = args[position] if position < len(args) else kwargs.get(name)
                if lazy and is_lazy(x):
                    return getattr(_import("stedc.interop.dask.front"), function.__name__)(
                        *args, **kwargs
                    )
                if _is_foreign(type(x)):
                    if shortcut and (result := _try_shortcut(shortcut, args, kwargs)):
                        return result
                    return _call_on_views(function, _Arguments(args, kwargs), places, flags)
            return function(*args, **kwargs)

        return call

    return decorate


def is_tensor(x: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(x, torch.Tensor)


class _Arguments:
    """Those of one call, whether given by position or by name."""

    def __init__(self, args: Sequence[Any], kwargs: dict[str, Any]) -> None:
        self.args, self.kwargs = list(args), kwargs

    def __getitem__(self, place: Parameter) -> Any:
        return self.args[place[0]] if place[0] < len(self.args) else self.kwargs.get(place[1])

    def __setitem__(self, place: Parameter, value: object) -> None:
        if place[0] < len(self.args):
            self.args[place[0]] = value
        else:
            self.kwargs[place[1]] = value


def _needs_a_view(kind: type) -> bool:
    native = np.ndarray, getattr(sys.modules.get("cupy"), "ndarray", np.ndarray)
    return hasattr(kind, "__dlpack__") and not issubclass(kind, native)


_is_foreign: Callable[[Any], bool] = lru_cache(maxsize=64)(_needs_a_view)


def _try_shortcut(module: str, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    if len(args) == 1 and is_tensor(args[0]) and args[0].is_cuda:
        return _import(module).solve(args[0], **kwargs)
    return None


_import = cache(import_module)


def _call_on_views(
    function: Callable[..., R],
    given: _Arguments,
    places: list[Parameter],
    flags: dict[str, Parameter],
) -> R:
    foreign = {place: given[place] for place in places if _is_foreign(type(given[place]))}
    like = next(iter(foreign.values()))
    if len(places) > 1:
        _check_together(like, [given[place] for place in places])
    if tensor := is_tensor(like):
        import stedc.interop.torch.tensors as tensors

        context, view, restore = tensors.ordered(like), tensors.view, tensors.restore
    else:
        context, view, restore = _ordered(like), _view, partial(_restore, like)
    with context:
        for place, x in foreign.items():
            given[place] = view(x)
            if (flag := flags.get(place[1])) and given[flag]:
                given[flag] = tensor
                if tensor:
                    tensors.mark_changed([x])
        return map_arrays(restore, function(*given.args, **given.kwargs))


def _check_together(like: Any, arrays: list[Any]) -> None:
    """NumPy arrays and lists go with anything. Two other libraries would mean two streams."""
    for x in arrays:
        if namespace(x) is np and not _is_foreign(type(x)):
            continue
        if type(x) is not type(like) and not (is_tensor(x) and is_tensor(like)):
            kinds = " and ".join(f"{type(y).__module__}.{type(y).__name__}" for y in (like, x))
            raise TypeError(f"the arrays must come from one library, got {kinds}")
        here, there = (y.device if is_tensor(y) else y.__dlpack_device__() for y in (like, x))
        if here != there:
            raise ValueError(f"the arrays must be on one device, got {here} and {there}")
