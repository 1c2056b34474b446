"""A call that has been checked, as its tasks need to know it."""

from typing import Any, NamedTuple

import numpy as np

from stedc.api.selection import checked_subset


class Request(NamedTuple):
    options: dict[str, Any]  # for `syevd` or `sygvd`
    dtype: np.dtype  # in which it is solved
    raises: bool = False  # whether a failed matrix fails its task
    check_finite: bool = False  # as in SciPy: both triangles, and ValueError

    @property
    def vectors(self) -> bool:
        return bool(self.options.get("vectors", True))

    def columns(self, n: int) -> range:
        """The eigenpairs that are wanted."""
        subset = checked_subset(self.options.get("subset_by_index"), n)
        return range(n) if subset is None else range(subset[0], subset[1] + 1)
