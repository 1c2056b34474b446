"""Stand-ins for the four gufuncs in which `numpy.linalg.eigh` and `eigvalsh` end.

Those functions look them up at each call, so names that were imported earlier are served too.
NumPy itself still checks the arguments, and gives the results their dtype and their class.
"""

from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.linalg import _linalg

from stedc.interop import native
from stedc.interop.host_calls import Router
from stedc.operation import Call
from stedc.pipeline import Wanted
from stedc.solvers.dense import DENSE

_GUFUNCS = {
    "eigh_lo": Wanted(lower=True),
    "eigh_up": Wanted(lower=False),
    "eigvalsh_lo": Wanted(lower=True, vectors=False),
    "eigvalsh_up": Wanted(lower=False, vectors=False),
}


def override() -> Callable[[], None]:
    """Returns what undoes it."""
    names, router = vars(_linalg), Router()
    originals = names["_umath_linalg"]
    ours = {x: partial(_gufunc, router, getattr(originals, x), y) for x, y in _GUFUNCS.items()}
    names["_umath_linalg"] = SimpleNamespace(**vars(originals) | ours)
    return partial(names.update, _umath_linalg=originals)


def _gufunc(router: Router, original: Any, wanted: Wanted, a: np.ndarray, signature: str) -> Any:
    """The signature starts with the dtype to solve in, which is double also for single input."""

    def ours() -> Any:
        call = Call(DENSE, wanted, device="cuda", raises=True)
        w, v, _ = native.solve(call, [a.astype(signature[0], copy=False)])
        return (w, v) if wanted.vectors else w

    theirs = partial(original, a, signature=signature)
    return router.solve(a, wanted.vectors, ours, theirs) if a.dtype.kind in "biufc" else theirs()
