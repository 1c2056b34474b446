"""Stand-ins for the two solvers in which `cupy.linalg.eigh` and `eigvalsh` end.

Those functions look them up at each call, so names that were imported earlier are served too.
"""

from collections.abc import Callable

from stedc.gpu import runtime
from stedc.interop import native
from stedc.operation import Call
from stedc.pipeline import Wanted
from stedc.records import Array
from stedc.solvers.dense import DENSE

runtime()  # names the extra if CuPy is missing

import cupyx.cusolver  # noqa: E402
from cupy.linalg import _eigenvalue, _util  # noqa: E402


def override() -> Callable[[], None]:
    """Returns what undoes it."""
    originals = _eigenvalue._syevd, cupyx.cusolver.syevj

    def restore() -> None:
        _eigenvalue._syevd, cupyx.cusolver.syevj = originals

    _eigenvalue._syevd, cupyx.cusolver.syevj = _single, _batched
    return restore


def _single(a: Array, UPLO: str, with_eigen_vector: bool, overwrite_a: bool = False) -> tuple:
    """As in CuPy, v is column-major, and a failure raises only if `cupyx.errstate` says so."""
    if UPLO not in ("L", "U"):
        raise ValueError(f"UPLO argument must be 'L' or 'U', got {UPLO!r}")
    solved_in, returned_in = _util.linalg_common_type(a, reject_float16=False)
    a = a.astype(solved_in, copy=False)
    wanted = Wanted(UPLO == "L", bool(with_eigen_vector))
    w, v, _ = native.solve(Call(DENSE, wanted, raises=cupyx.geterr()["linalg"] == "raise"), [a])
    w = w.astype(returned_in.char.lower(), copy=False)
    return w, None if v is None else v.mT.astype(returned_in, order="C").mT


def _batched(a: Array, UPLO: str = "L", with_eigen_vector: bool = True) -> Array | tuple:
    w, v = _single(a, UPLO, with_eigen_vector)
    return (w, v) if with_eigen_vector else w
