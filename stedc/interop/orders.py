"""Which orders of a list share one padded batch.

The costs are rough microseconds on an H100. They choose between ways that give the same answer.
"""

from collections.abc import Iterator

from stedc.constants import QL_UP_TO

MOST_GROWTH = 4  # of an order
_PADDING_COST = 200  # of the launches before and after a padded solve
_STACKING_COST = 15  # of each array in an ordinary stack, for the host
_HOST_BOUND_UP_TO = 128  # the order beyond which the GPU's work hides that


def neighbours(counts: dict[int, int], itemsize: int, most_bytes: int) -> Iterator[list[int]]:
    """Runs of falling orders, given how many matrices each order has.

    A run ends where padding the smaller matrices that it could still take would cost well over one
    more call. An order that QL solves stays among those, since only QL keeps the tiny components
    of eigenvectors.
    """
    falling = sorted(counts, reverse=True)
    while falling:
        top, length = falling[0], 1
        near = [n for n in falling if top <= MOST_GROWTH * n and (top <= QL_UP_TO or n > QL_UP_TO)]
        held, total, work = counts[top], sum([counts[n] for n in near]), _work(top, itemsize)
        for n in near[1:]:
            fits = (held + counts[n]) * top**2 * itemsize <= most_bytes
            if not fits or (total - held) * (work - _work(n, itemsize)) > 2 * _latency(n):
                break
            held, length = held + counts[n], length + 1
        yield falling[:length]
        falling = falling[length:]


def is_worth_padding(run: list[int], arrays: int) -> bool:
    """Whether one padded call on that many arrays beats a stack for each order."""
    stacking = _STACKING_COST * (arrays - len(run)) if run[0] <= _HOST_BOUND_UP_TO else 0
    return sum(map(_latency, run[1:])) + stacking > _PADDING_COST


def _latency(n: int) -> float:
    """Of a call, however few matrices it has."""
    return 60 + 2 * n


def _work(n: int, itemsize: int) -> float:
    """What one more matrix adds to a call."""
    return 3.75e-8 * itemsize * n * n * (n + 200)
