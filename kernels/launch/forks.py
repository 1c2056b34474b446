"""A second stream for each of the caller's, so that a solve can do two things at once.

Events tie the two together, so a capture of the caller's stream takes in both.
"""

from ctypes import c_void_p
from functools import cache
from threading import get_ident
from typing import cast

from stedc.kernels.launch import driver

_HIGHEST_PRIORITY = -100  # or the nearest that the card has


class Fork:
    """What waits for latency runs here, so its few blocks go ahead of those of a product."""

    def __init__(self, caller: int) -> None:
        self._caller = c_void_p(caller)
        self._event = driver.create("cuEventCreate", driver.CU_EVENT_DISABLE_TIMING)
        self._own = driver.create(
            "cuStreamCreateWithPriority", driver.CU_STREAM_NON_BLOCKING, _HIGHEST_PRIORITY
        )
        self.stream = cast(int, self._own.value)

    def start(self) -> None:
        self._order(self._caller, self._own)

    def join(self) -> None:
        self._order(self._own, self._caller)

    def _order(self, first: c_void_p, second: c_void_p) -> None:
        driver.call("cuEventRecord", self._event, first)
        driver.call("cuStreamWaitEvent", second, self._event, 0)


def of(stream: int, context: int) -> Fork:
    """One handle stands for the default streams of all threads."""
    return _kept(stream, context, get_ident())


@cache
def _kept(stream: int, context: int, thread: int) -> Fork:
    return Fork(stream)
