"""The `Tuning` of each family of cards. Only the H100's was timed: the others are derived from it.

Its thresholds are for each multiprocessor, and the routes keep within a card's limits by
themselves. So a family changes only what follows from the rates that NVIDIA publishes for it.
"""

from dataclasses import replace
from functools import cache
from math import inf

from stedc.gpu import runtime
from stedc.gpu.device import Device
from stedc.kernels.tuning.forcing import ANY, everywhere
from stedc.kernels.tuning.h100 import H100
from stedc.kernels.tuning.tuning import Tuning

H100_MULTIPROCESSORS = 132


def _derived(family: str, **numbers: object) -> Tuning:
    label = f"derived for {family} from an H100's, and not timed"
    return replace(H100, label=label, **numbers)  # type: ignore[arg-type]


# Their float16 tensor cores are 8 to 30 times as fast as their float32, so the split product pays.
DATA_CENTRE = _derived("data-centre cards")

# Here they are 2 or 4 times as fast, and the split takes three products for one. The tree's float64
# tiles stay, and those that update one triangle, since what they skip costs all the more.
CONSUMER = _derived(
    "consumer and inference cards",
    reflector_tiles={**H100.reflector_tiles, 4: {}},
    merge_tiles={**H100.merge_tiles, 4: {}},
    held_slabs={**H100.held_slabs, "f": ()},
    trailing_product_from=everywhere(ANY),
    split_work_per_sm=inf,
)

# The routes leave out our tiles, which take instructions that these lack.
BEFORE_AMPERE = _derived("Volta and Turing")


def current() -> Tuning:
    return of(runtime().device())


@cache
def of(card: Device) -> Tuning:
    if card.capability < 80:
        return BEFORE_AMPERE
    if card.capability == 90 and card.multiprocessors == H100_MULTIPROCESSORS:
        return H100
    family = DATA_CENTRE if card.capability == 80 or 90 <= card.capability < 120 else CONSUMER
    return replace(family, cluster_share=card.cluster_share)
