"""What a route may ask of the GPU."""

from typing import NamedTuple

PORTABLE_CLUSTER, LARGEST_CLUSTER = 8, 16  # blocks: what needs no permission, and what we ask for


class Device(NamedTuple):
    name: str
    capability: int  # 75 for compute capability 7.5
    multiprocessors: int
    shared_bytes: int  # the most that one block may use
    largest_cluster: int  # 1 without thread-block clusters
    float64_ratio: int = 2  # how many times slower than float32 it is
    cluster_share: float = 1  # of the multiprocessors, which clusters can fill
    ordinal: int = 0  # among this machine's GPUs

    @property
    def has_slow_float64(self) -> bool:
        return self.float64_ratio > 4

    def within(self, card: "Device") -> "Device":
        """As much of this device as that card has too."""
        return self._replace(
            capability=min(self.capability, card.capability),
            multiprocessors=min(self.multiprocessors, card.multiprocessors),
            shared_bytes=min(self.shared_bytes, card.shared_bytes),
            largest_cluster=min(self.largest_cluster, card.largest_cluster),
            float64_ratio=max(self.float64_ratio, card.float64_ratio),
        )
