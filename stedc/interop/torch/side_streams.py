"""Small stacks of CUDA tensors, each of which would leave most of the card idle, side by side."""

from collections.abc import Callable
from functools import cache
from typing import Any

import torch

from stedc.arrays import find_all
from stedc.interop.libraries import is_tensor
from stedc.interop.torch import modes

STREAMS = 4
SMALL_BYTES = 32 << 20


class SideStreams:
    """On leaving this context, the current streams wait for all that was run in it.

    A side stream starts after the current one's earlier work, so the small stacks go first.
    """

    def __init__(self) -> None:
        self._forks: dict[torch.cuda.Stream, torch.cuda.Stream] = {}  # each side stream's current
        self._count = 0

    def __enter__(self) -> Callable[[Callable[..., Any], Any], Any]:
        return self._run

    def __exit__(self, *_: object) -> None:
        for side, current in self._forks.items():
            current.wait_stream(side)

    def _run(self, solve: Callable[..., Any], stack: Any) -> Any:
        if not _may_go_aside(stack):
            return solve(stack)
        side = _streams(stack.like[0].device)[self._count % STREAMS]
        self._count += 1
        if (current := self._forks.get(side)) is None:
            self._forks[side] = current = torch.cuda.current_stream(side.device)
            side.wait_stream(current)
        with torch.cuda.stream(side):
            result = solve(stack)
        for x in find_all(result, is_tensor):
            x.record_stream(current)
        return result


def _may_go_aside(stack: Any) -> bool:
    """A backward pass would follow onto the side stream, so gradients stay on the current one."""
    operands = [x for own in stack.members.values() for x in own.operands if x is not None]
    return (
        all(is_tensor(x) and x.is_cuda for x in operands)
        and modes.is_eager(*operands)
        and not modes.wants_derivatives(*operands)
        and stack.size <= SMALL_BYTES
    )


@cache
def _streams(device: torch.device) -> list[torch.cuda.Stream]:
    """Always the same ones, since torch caches memory for each stream."""
    return [torch.cuda.Stream(device) for _ in range(STREAMS)]
