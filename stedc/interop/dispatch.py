"""The one place where a call goes to the adapter of its arrays' library.

An adapter is a module with `solve(call, operands)`, `has_values(x)` and its array namespace `xp`.
"""

from collections.abc import Callable
from functools import wraps
from inspect import signature
from typing import Any, ParamSpec, Protocol, TypeVar, get_args

import numpy as np

from stedc.arrays import namespace
from stedc.interop import dlpack, native, repeats
from stedc.interop.libraries import is_tensor, library_of
from stedc.operation import Arrays, Bound, Call
from stedc.records import Array
from stedc.stock import check_choice

P = ParamSpec("P")
R = TypeVar("R")


class Spelling(Protocol[P, R]):
    settle: Callable[P, Bound[R]]

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R: ...


def spelling(settle: Callable[P, Bound[R]], waits: bool = True) -> Spelling[P, R]:
    """The public function that makes the call which `settle` finds in its arguments."""

    def public(*args: Any, **kwargs: Any) -> Any:
        may_repeat = not waits and args and not is_tensor(args[0]) and namespace(args[0]) is not np
        if may_repeat and (results := repeats.solve(settle, args, kwargs)):
            return results
        if dlpack.is_among(args) or (kwargs and dlpack.is_among(kwargs.values())):
            return dlpack.call_on_views(public, args, kwargs)
        call, operands, finish = settle(*args, **kwargs)
        results = solve(call, operands)
        return results if finish is None else finish(results)

    wrapped: Any = wraps(settle)(public)
    declared = signature(settle)
    returned, *_ = *get_args(declared.return_annotation), declared.empty
    wrapped.settle, wrapped.__signature__ = settle, declared.replace(return_annotation=returned)
    return wrapped


def driver(settle: Callable[P, Bound[R]]) -> Spelling[P, R]:
    """A spelling that does not wait for the GPU, so that the host's time counts most."""
    return spelling(settle, waits=False)


def solve(call: Call, operands: Arrays) -> Any:
    """The operation's record of results. The first array of another library decides their kind."""
    if call.stages is not None or call.device is not None:
        check_choice(call.stages, call.device)
    for x in operands:
        if (adapter := _adapter(x)) is not native:
            return adapter.solve(call, operands)
    return native.solve(call, operands)


def has_values(x: Array) -> bool:
    """Whether its entries can be read now: it is not lazy, mapped or traced."""
    return _adapter(x).has_values(x)


def is_constant(x: Array) -> bool:
    """Whether it has values, and no derivative by them is being taken."""
    return has_values(x) and not (is_tensor(x) and _adapter(x).wants_derivatives(x))


def can_wait_for_values(x: Array) -> bool:
    """The same, but a compiler that can break its graph for them does so."""
    return getattr(_adapter(x), "breaks_for_values", has_values)(x)


def namespace_of(x: Array) -> Any:
    return namespace(x) if _adapter(x) is native else _adapter(x).xp


def _adapter(x: Array) -> Any:
    library = library_of(x)
    if library == "torch":
        import stedc.interop.torch.front as of_torch

        return of_torch
    if library == "jax":
        import stedc.interop.jax.front as of_jax

        return of_jax
    if library == "dask":
        import stedc.interop.dask.front as of_dask

        return of_dask
    return native
