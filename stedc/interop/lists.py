"""One solver or matrix function on a list of problems of mixed sizes."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any

from stedc.interop import dispatch, dlpack
from stedc.interop.libraries import is_tensor
from stedc.interop.stacks import Stack, stacked
from stedc.operation import Bound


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
    settle, found, bounds = getattr(call.func, "settle", None), {}, dict[int, Bound]()
    for position, given in enumerate(arrays):
        several = isinstance(given, tuple) and given and not isinstance(given[0], list | tuple)
        member = given if several else (given,)
        with _naming(position):
            if settle is None or dlpack.is_among(member):
                found[position] = call(*member)
            else:
                bounds[position] = settle(*call.args, *member, **call.keywords)
    stacks = stacked(bounds)
    with _side_by_side(stacks) as run:
        solved = [run(_solve_without_waiting, stack) for stack in stacks]
    for stack, results in zip(stacks, solved, strict=True):
        if _checks_later(stack) and results.info.any():
            _blame(stack)
            stack.call.check(results)
        for (position, bound), own in zip(stack.members.items(), stack.split(results), strict=True):
            found[position] = bound.finish(own) if bound.finish else own
    return [found[position] for position in range(len(found))]


def _checks_later(stack: Stack) -> bool:
    return stack.call.raises and all(map(dispatch.has_values, stack.like))


def _solve_without_waiting(stack: Stack) -> Any:
    call = stack.call._replace(raises=False) if _checks_later(stack) else stack.call
    try:
        return dispatch.solve(call, stack.joined())
    except ValueError:
        _blame(stack)
        raise


def _side_by_side(stacks: list[Stack]) -> Any:
    """A context that gives `run(solve, stack)`."""
    if len(stacks) > 1 and any(is_tensor(stack.like[0]) for stack in stacks):
        import stedc.interop.torch.side_streams as side_streams

        return side_streams.SideStreams()
    return nullcontext(lambda solve, stack: solve(stack))


def _blame(stack: Stack) -> None:
    """Raise the error of the first member that fails on its own."""
    for position, (call, operands, _) in stack.members.items():
        with _naming(position):
            dispatch.solve(call, operands)


@contextmanager
def _naming(position: int) -> Iterator[None]:
    try:
        yield
    except ValueError as error:  # which LinAlgError is
        raise type(error)(f"array {position}: {error}") from None
