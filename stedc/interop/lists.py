"""One solver or matrix function on a list of problems of mixed sizes."""

from collections.abc import Callable, Iterable
from contextlib import nullcontext
from functools import partial
from typing import Any

from stedc.interop import dispatch, dlpack
from stedc.interop.alike import Alike, Form, form_readers
from stedc.interop.libraries import is_tensor
from stedc.interop.padded import PaddedStack, may_pad, padded_stacks
from stedc.interop.stacks import Stack, stacked
from stedc.operation import Bound

SHORT_LIST = 512  # statuses, which Python reads sooner than a kernel is launched


def for_each(function: Callable[..., Any], arrays: Iterable[Any], **options: Any) -> list[Any]:
    """`[function(a, **options) for a in arrays]`, in a few batched calls.

    Args:
        function: any solver, or a function of `stedc.spectral`.
        arrays: each of any order, dtype, library and device. A tuple such as (a, b) holds the
            operands of one call.
        options: the same for every call. For `spectral.apply`, `f` is among them.

    An error names the position of an array that causes it.
    """
    call = partial(function, *([options.pop("f")] if "f" in options else []), **options)
    found: dict[int, Any] = {}
    bounds, paddable = _settled(call, arrays, found)
    padded, rest = padded_stacks(paddable) if paddable else ([], [])
    if rest:
        bounds = dict(sorted([*bounds.items(), *(x for alike in rest for x in alike.bounds())]))
    stacks = stacked(bounds)
    with _side_by_side([*stacks, *padded]) as run:
        solved = [run(_solve_without_waiting, stack) for stack in stacks]
        solved += [_solve_without_waiting(stack) for stack in padded]
    every: list[Stack | PaddedStack] = [*stacks, *padded]
    pairs = list(zip(every, solved, strict=True))
    members = [x for stack, results in pairs for x in stack.split(results)]  # while the GPU works
    for stack, results in pairs:
        if _checks_later(stack) and _has_failed(results.info):
            _blame(stack)
            stack.call.check(results)
    for position, own, finish in members:
        found[position] = finish(own) if finish else own
    return [found[position] for position in range(len(found))]


def _settled(
    call: partial, arrays: Iterable[Any], found: dict[int, Any]
) -> tuple[dict[int, Bound], list[Alike]]:
    """The calls that may be stacked, and those that may be padded. Any other is made at once."""
    settle, readers = getattr(call.func, "settle", None), form_readers()
    bounds, paddable = dict[int, Bound](), dict[Any, Alike]()
    for position, given in enumerate(arrays):
        form = (read := readers.get(type(given))) and read(given)
        if form and (alike := paddable.get(form)):
            alike.positions.append(position)
            alike.arrays.append(given)
            continue
        several = isinstance(given, tuple) and given and not isinstance(given[0], list | tuple)
        member = given if several else (given,)
        try:
            if settle is None or (not form and dlpack.is_among(member)):
                found[position] = call(*member)
                continue
            bound = settle(*call.args, *member, **call.keywords)
        except ValueError as error:
            raise _named(error, position) from None
        if form and may_pad(first := Alike(Form._make(form), bound, [position], [given])):
            paddable[form] = first
        else:
            bounds[position] = bound
    return bounds, list(paddable.values())


def _checks_later(stack: Stack | PaddedStack) -> bool:
    return stack.call.raises and all(map(dispatch.has_values, stack.like))


def _has_failed(info: Any) -> bool:
    """A short status is read without a launch."""
    return any(info.tolist()) if info.ndim == 1 and len(info) <= SHORT_LIST else bool(info.any())


def _solve_without_waiting(stack: Stack | PaddedStack) -> Any:
    call = stack.call._replace(raises=False) if _checks_later(stack) else stack.call
    try:
        return stack.solve(call)
    except ValueError:
        _blame(stack)
        raise


def _side_by_side(stacks: list[Stack | PaddedStack]) -> Any:
    """A context that gives `run(solve, stack)`."""
    if len(stacks) > 1 and any(is_tensor(stack.like[0]) for stack in stacks):
        import stedc.interop.torch.side_streams as side_streams

        return side_streams.SideStreams()
    return nullcontext(lambda solve, stack: solve(stack))


def _blame(stack: Stack | PaddedStack) -> None:
    """Raise the error of the first member that fails on its own."""
    for position, (call, operands, _) in stack.members.items():
        try:
            dispatch.solve(call, operands)
        except ValueError as error:
            raise _named(error, position) from None


def _named(error: ValueError, position: int) -> ValueError:
    """A `LinAlgError` is a `ValueError` too."""
    return type(error)(f"array {position}: {error}")
