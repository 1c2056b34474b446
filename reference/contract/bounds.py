"""The form of every promise in which either side can be lucky."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from stedc.reference.contract.problem import Answer


class Measure(NamedTuple):
    """Our error may be `factor` * max(`floor`, LAPACK's). Errors are in units of n eps."""

    error: Callable[[Answer], float]
    factor: float = 10
    floor: float = 1
    unexcused: Callable[[Answer], float] | None = None  # our error, if some of it is allowed anyway
    # The answers of LAPACK's drivers, if the usual one is not the peer. The best of them counts.
    peers: Callable[[], Sequence[Answer]] | None = None
