"""Stand-ins for the LAPACK drivers in which `scipy.linalg.eigh` and `eigvalsh` end.

Those functions look their driver up at each call, so names that were imported earlier are served
too. SciPy itself still checks the arguments, chooses the dtype, and loops over a batch.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from scipy.linalg import _decomp

from stedc.arrays import move, namespace
from stedc.interop import native
from stedc.interop.host_calls import Router
from stedc.operation import Call
from stedc.pipeline import Wanted
from stedc.solvers.dense import DENSE
from stedc.solvers.pencil import PENCIL

# SciPy's defaults, and the divide and conquer. Whoever names another driver wants that method.
_SERVED = {kind + driver for kind in ("sy", "he") for driver in ("evr", "evd", "gvd", "gvx")}


def override() -> Callable[[], None]:
    """Returns what undoes it."""
    look_up, router = _decomp.get_lapack_funcs, Router()

    def served(name: str, routine: Any) -> Any:
        return _Driver(router, name, routine) if name in _SERVED else routine

    def get_lapack_funcs(names: Any, *args: Any, **kwargs: Any) -> Any:
        found = look_up(names, *args, **kwargs)
        return served(names, found) if isinstance(names, str) else list(map(served, names, found))

    _decomp.get_lapack_funcs = get_lapack_funcs
    return partial(setattr, _decomp, "get_lapack_funcs", look_up)


class _Driver:
    """It has the routine's attributes, and takes the keywords that `eigh` gives that routine."""

    def __init__(self, router: Router, name: str, routine: Any) -> None:
        self._router, self._name, self._routine = router, name, routine

    def __getattr__(self, name: str) -> Any:
        return getattr(self._routine, name)

    def __call__(self, **given: Any) -> tuple:
        vectors = bool(given["compute_v"]) if "compute_v" in given else given["jobz"] == "V"
        ours, theirs = partial(self._solve, given, vectors), partial(self._routine, **given)
        return self._router.solve(given["a"], vectors and "range" not in given, ours, theirs)

    def _solve(self, given: dict[str, Any], vectors: bool) -> tuple:
        """(w, v, how many pairs there are, info). As from LAPACK, v is column-major."""
        call = self._call(given, vectors)
        arrays = [given[x.name].astype(self.dtype, copy=False) for x in call.operation.operands]
        w, v, _ = native.solve(call, [move(x, "cuda") for x in arrays])
        w, kept = move(w, "cpu"), slice(None)
        if call.window:
            kept = slice(*(int((w <= bound).sum()) for bound in call.window))
        if vectors:
            v = move(namespace(v).ascontiguousarray(v[:, kept].T), "cpu").T
        return w[kept], v, len(w[kept]), 0

    def _call(self, given: dict[str, Any], vectors: bool) -> Call:
        lower = bool(given["lower"]) if "lower" in given else given["uplo"] == "L"
        subset = (given["il"] - 1, given["iu"] - 1) if given.get("range") == "I" else None
        subset = None if subset == (0, len(given["a"]) - 1) else subset
        window = (float(given["vl"]), float(given["vu"])) if given.get("range") == "V" else None
        tails = vectors and self._name.endswith("x")  # which inverse iteration keeps
        wanted = Wanted(lower, vectors, subset, tails=tails, type=int(given.get("itype", 1)))
        operation = PENCIL if "b" in given else DENSE
        return Call(operation, wanted, device="cuda", raises=True, window=window)
