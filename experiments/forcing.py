"""Sends a solve down a route that its shape would not pick, and notes the kernels that run."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest import mock

from stedc.kernels import pieces, routes, runtime
from stedc.kernels.operations import Kernel, Launch

NOT_IN_ONE_LAUNCH = {"block_group": None, "warp_group": None}


@contextmanager
def forced(choices: dict[str, Any]) -> Iterator[set[Kernel]]:
    """Each key is a function of `kernels/routes.py`, or a limit of the device, with its value."""
    kernels, bind, device = set(), runtime.bind_launch, runtime.device()
    limits = {
        name: min(x, getattr(device, name)) for name, x in choices.items() if hasattr(device, name)
    }

    def bind_noting(launch: Launch, words: Any) -> Any:
        kernels.add(launch.kernel)
        return bind(launch, words)

    with ExitStack() as patches:
        for name in choices.keys() - limits.keys():
            patches.enter_context(mock.patch.object(routes, name, lambda *_, x=choices[name]: x))
        patches.enter_context(
            mock.patch.object(runtime, "device", lambda: device._replace(**limits))
        )
        patches.enter_context(mock.patch.object(runtime, "bind_launch", bind_noting))
        pieces.schedule.cache_clear()
        patches.callback(pieces.schedule.cache_clear)
        yield kernels
