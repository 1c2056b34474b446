"""Real cards, with the limits of NVIDIA's table of compute capabilities."""

import numpy as np

from stedc.gpu.device import Device
from stedc.kernels.tuning.forcing import SM_75, SM_80

SM_90 = Device("H100", 90, multiprocessors=132, shared_bytes=227 << 10, largest_cluster=16)
CARDS = [
    Device("V100", 70, 80, 96 << 10, 1),
    SM_75,
    SM_80,
    Device("RTX 3090", 86, 82, 99 << 10, 1, float64_ratio=64),
    Device("L4", 89, 58, 99 << 10, 1, float64_ratio=64),
    Device("RTX 4090", 89, 128, 99 << 10, 1, float64_ratio=64),
    Device("RTX 5090", 120, 170, 99 << 10, 8, float64_ratio=64),
    SM_90,
    Device("H20", 90, 78, 227 << 10, 8, float64_ratio=64, cluster_share=0.82),
    Device("B200", 100, 148, 227 << 10, 16),
    Device("A100 MIG 1g", 80, 14, 163 << 10, 1),
    Device("H100 MIG 1g", 90, 16, 227 << 10, 2),
    Device("H100 green context", 90, 16, 227 << 10, 8),
]
THREADS_PER_SM = {70: 2048, 75: 1024, 80: 2048, 86: 1536, 89: 1536, 90: 2048, 100: 2048, 120: 1536}


def fits(launch, card):
    kernel, reserved = launch.kernel, 1024 * (card.capability >= 80)
    return (
        kernel.sharing * (launch.shared + reserved) <= card.shared_bytes + reserved
        and kernel.sharing * launch.threads <= THREADS_PER_SM.get(card.capability, 1536)
        and kernel.cluster <= card.largest_cluster
        and not (kernel.cooperative and launch.blocks > card.multiprocessors * kernel.sharing)
    )


def held_batch(batch, n, dtype):
    """At most that many matrices, and no more than fill half of a card of 288 GiB."""
    return min(batch, (144 << 30) // (n * n * np.dtype(dtype).itemsize))
