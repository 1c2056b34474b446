"""What the operations that form f(A) share: their results, their errors and their kernels."""

from types import ModuleType
from typing import Any, NamedTuple

from stedc import dtypes
from stedc.arrays import check_square
from stedc.constants import NOT_HERMITIAN, OUTSIDE_DOMAIN
from stedc.kernels.calculus import large_function, small_function
from stedc.operation import Spec
from stedc.records import Array
from stedc.solvers.dense import INFO, is_small
from stedc.status import raise_failure


class Evaluated(NamedTuple):
    result: Array
    info: Array
    eigenvalue: Array  # the first at which f has failed


class Composing(NamedTuple):
    name: str  # of f
    couples: bool


def results(_: Any, a: Spec, *others: Any) -> Evaluated:
    n = check_square(a.shape)
    return Evaluated(Spec((n, n), a.dtype), INFO, Spec((), dtypes.real(a.dtype)))


def check(found: Any, options: Any, corner: tuple[int, ...]) -> None:
    if not found.info.any():
        return
    eigenvalue = found.eigenvalue[found.info != 0].reshape(-1)[0].item()
    advice = "; floor= raises small eigenvalues, and rtol= drops them" if eigenvalue < 1 else ""
    causes = {
        OUTSIDE_DOMAIN: f"has an eigenvalue outside the domain of {options.name}, or at which that "
        f"overflows: {eigenvalue:.6g}{advice}",
        NOT_HERMITIAN: "is not Hermitian, as a matrix function needs: write exp(1j * h) as "
        "spectral.apply(lambda w: exp(1j * w), h); if only one triangle is stored, pass lower=True "
        "or lower=False",
    }
    raise_failure(found.info, corner, causes=causes)


def kernels_for(v: Array) -> ModuleType:
    return small_function if is_small(v) else large_function
