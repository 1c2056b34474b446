"""The error of eigenvalues against those that the gallery has planted, or knows in closed form."""

from math import isfinite
from typing import NamedTuple

import numpy as np


class PlantedError(NamedTuple):
    """Each is the largest over the eigenvalues that were found."""

    absolute: float
    in_eps: float  # that, over eps times the largest planted value in size
    relative: float | None  # of those whose planted value is not 0, if there are any

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, w: np.ndarray, planted: np.ndarray, first: int = 0) -> "PlantedError":
        """For w (k,), which stands for planted[first : first + k]."""
        expected = planted[first : first + len(w)]
        errors = np.nan_to_num(abs(w - expected), nan=np.inf, posinf=np.inf)
        absolute, relative = errors.max(), (errors / abs(expected))[expected != 0]
        in_eps = absolute and absolute / abs(planted).max() / float(np.finfo(w.dtype).eps)
        return cls(float(absolute), float(in_eps), float(relative.max()) if relative.size else None)

    def as_json(self) -> dict[str, float | None]:
        fields = self._asdict().items()
        return {key: x if x is not None and isfinite(x) else None for key, x in fields}
