"""One timed solve of what was asked, with its error ratios."""

from collections.abc import Callable
from functools import partial
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from stedc.arrays import move, namespace
from stedc.cli.accuracy import error_ratios, lost_digits
from stedc.cli.checks import check_shape
from stedc.cli.conditioning import Conditioning, condition_text, conditioning, suggested_rcond
from stedc.cli.devices import Backend
from stedc.cli.errors import CommandError, about
from stedc.cli.failures import failures
from stedc.cli.hermitian import Faults
from stedc.cli.memory import check_tridiagonal
from stedc.cli.problems import Band, Dense, General, Input, Origin, Pencil, Tridiagonal
from stedc.cli.progress import Show, showing_levels
from stedc.cli.request import Request
from stedc.drivers import factor, gesdd, sbevd, stevd, syevd, sygvd
from stedc.interop import dispatch
from stedc.records import Array
from stedc.selection import between
from stedc.solvers.few import are_few
from stedc.status import Solution
from stedc.stock import stock_stages

_LONG_ORDER = 256  # from here a solve on the CPU names its levels


class Outcome(NamedTuple):
    """Each single number is the worst of the matrices that were solved."""

    name: str
    request: Request
    shape: tuple[int, ...]  # (..., m, n)
    dtype: np.dtype
    origin: Origin
    device: Backend
    seconds: float
    w: np.ndarray  # (..., k): NaN for a failed matrix, and +inf for a pair that is left out
    v: np.ndarray | None  # (..., n, k)
    u: np.ndarray | None  # (..., m, k): the left vectors of an SVD, whose values w descend
    first: np.ndarray  # (...): how many values come before those of w
    faults: Faults | None
    residual: float | None  # None without v
    orthogonality: float | None
    condition: float | None  # of a pencil's B
    rank: np.ndarray | None  # (...): how many eigenvalues are finite, with --rcond or --sigma
    warning: str | None

    @property
    def order(self) -> int:
        """How many values each matrix has."""
        return min(self.shape[-2:])

    @property
    def counted_from(self) -> str:
        return "from the largest" if self.request.svd else "from the lowest"


def measure(name: str, problem: Input, request: Request, device: Backend, show: Show) -> Outcome:
    """Solve on `device`. The time leaves out transfers, compilation and the ratios.

    Unless some matrix is solved, this raises a `CommandError`.
    """
    with about(name):
        problem = problem.to(device.kind)
        solution, first, rank, seconds = _timed_solve(problem, request, device, show)
        u, w, v, info = solution if request.svd else (None, *solution)
        show("checking the result")
        info = np.asarray(move(info, "cpu"))
        solved, of_b = info == 0, None
        if isinstance(problem, Pencil):
            of_b = conditioning(problem, rank, request.vectors, device.kind)
        faults = failures(problem, info, of_b, name)

        def worst(x: Any) -> float:
            return float(np.broadcast_to(move(x, "cpu"), info.shape)[solved].max())

        ratios: list[float] | list[None] = [None, None]
        if v is not None and solved.any():
            ratios = list(map(worst, error_ratios(problem, solution, of_b and of_b.projector)))
        warning = _spoilt_by_b(problem, of_b, w, v, worst) if of_b and solved.any() else None
        u, w, v = (move(x, "cpu") for x in (u, w, v))
        if request.between:
            first = first + _count_up_to(w, request.between[0])
            w, v, _ = between(Solution(w, v, info), *request.between)
            ratios = ratios if w.size else [None, None]
            w[~solved] = np.nan
            if v is not None:
                v[~solved] = np.nan
    if faults and not solved.any():
        raise CommandError(faults.cause)
    return Outcome(
        name=name,
        request=request,
        shape=problem.shape,
        dtype=problem.dtype,
        origin=problem.origin,
        device=device,
        seconds=seconds,
        w=w,
        v=v if u is None or v is None else v.mT.conj(),
        u=u,
        first=np.broadcast_to(first, info.shape),
        faults=faults,
        residual=ratios[0],
        orthogonality=ratios[1],
        condition=worst(of_b.condition) if of_b else None,
        rank=None if rank is None else np.broadcast_to(rank, info.shape),
        warning=warning,
    )


def _spoilt_by_b(
    problem: Any, of_b: Conditioning, w: Array, v: Array | None, worst: Callable[[Any], float]
) -> str | None:
    """A warning, if B's condition can cost half the digits and the pairs do not show otherwise."""
    condition = worst(of_b.condition)
    if not of_b.advice or condition * suggested_rcond(problem.dtype) <= 1:
        return None
    if v is not None and worst(lost_digits(problem, w, v)) <= 0.5:
        return None
    text, effect = condition_text(condition, problem.dtype), "may spoil" if v is None else "spoils"
    return f"B's condition is {text}, which {effect} the result: {of_b.advice}"


def _timed_solve(
    problem: Input, request: Request, device: Backend, show: Show
) -> tuple[Any, np.ndarray, np.ndarray | None, float]:
    options: dict[str, Any] = {"vectors": request.vectors, "device": device.kind}
    if device.kind == "cuda":
        show("compiling kernels, and warming up")
        _solve(problem, request, options)  # the kernels needed depend on the shape
    elif _shows_levels(problem, request):
        options["stages"] = showing_levels(stock_stages("cpu"), show)
    show("solving")
    device.synchronize()
    start = perf_counter()
    result = _solve(problem, request, options)
    device.synchronize()
    return *result, perf_counter() - start


def _shows_levels(problem: Input, request: Request) -> bool:
    """Watched stages always take the tree, so they are kept from a solve that can do without."""
    n = problem.shape[-1]
    if isinstance(problem, Tridiagonal) and not request.between:
        return n >= _LONG_ORDER and not are_few(n, request.count(n), stock_stages("cpu"))
    return n >= _LONG_ORDER and not request.svd


def _waiting_stevd(d: Array, e: Array, **options: Any) -> Solution:
    """Only a call that may wait and raise finds a few vectors of a long matrix in linear time."""
    call, operands, _ = stevd.settle(d, e, **options)
    try:
        return dispatch.solve(call._replace(raises=True), operands)
    except np.linalg.LinAlgError:  # the command names the cause from the status
        return stevd(d, e, **options)


def _solve(
    problem: Input, request: Request, options: dict[str, Any]
) -> tuple[Any, np.ndarray, np.ndarray | None]:
    """The pairs that were asked for, the index of each matrix's first, and the ranks of B.

    For a window of values, they are one run of indices that holds every matrix's window.
    """
    n, rank = min(problem.shape[-2:]), None
    solver: Callable[..., Solution]
    count = request.count(n)
    match problem:
        case General(a):
            low = n - count if request.lowest else 0
            found = gesdd(a, subset_by_index=(low, low + count - 1), **options)
            return found, np.asarray(low), None
        case Dense(a):
            solver, operands = syevd, [a]
        case Tridiagonal(d, e):
            solver, operands = _waiting_stevd, [d, e]
        case Band(lower):
            solver, operands = sbevd, [lower]
        case Pencil(a, b, _, rcond, sigma):
            if rcond is not None:
                b = factor(b, rcond=rcond, device=options["device"])
                rank = np.asarray(move(b.rank, "cpu"))
            solver, operands = partial(sygvd, sigma=sigma), [a, b]
    has_sigma = isinstance(problem, Pencil) and problem.sigma is not None
    if has_sigma or request.between:
        without: dict[str, Any] = options | {"vectors": False}
        alone = solver(*operands, **without)
        values = np.asarray(move(alone.w, "cpu"))
    if has_sigma:
        rank = np.asarray(np.isfinite(values).sum(axis=-1, dtype=np.int32))
    if request.between and not request.vectors:
        return alone, np.array(0), rank
    if request.between:
        low, high = _indices_around(values, *request.between)
        _check_room(problem, Request(lowest=high - low + 1))
        return solver(*operands, subset_by_index=(low, high), **options), np.array(low), rank
    # Dropped pairs come last, so each matrix's highest end at its own rank.
    first = np.maximum((n if rank is None else rank) - count, 0) * bool(request.highest)
    low, high = int(first.min()), int(first.max())
    solution = solver(*operands, subset_by_index=(low, high + count - 1), **options)
    return (solution if low == high else _from_each(solution, first - low, count)), first, rank


def _indices_around(w: np.ndarray, above: float, up_to: float) -> tuple[int, int]:
    """Of the eigenvalues in a window, and of one on each side, which may round into it later."""
    n, solved = w.shape[-1], w[~np.isnan(w[..., 0])]
    below, through = (_count_up_to(solved, x) for x in (above, up_to))
    high = min(int(through.max(initial=0)), n - 1)
    return min(max(int(below.min(initial=n)) - 1, 0), high), high


@np.errstate(over="ignore")
def _count_up_to(w: np.ndarray, bound: float) -> np.ndarray:
    """The bound is rounded to the type of w, as `between` rounds it."""
    return (w <= bound).sum(axis=-1)


def _check_room(problem: Input, request: Request) -> None:
    if isinstance(problem, Tridiagonal):
        check_tridiagonal(problem.shape[0], request)
    else:
        check_shape(problem.shape, problem.dtype, request, 1 + isinstance(problem, Pencil))


def _from_each(solution: Solution, start: np.ndarray, count: int) -> Solution:
    """`count` pairs of each matrix, from its own `start`."""
    w, v, info = solution
    xp = namespace(w)
    columns = xp.asarray(np.broadcast_to(start, info.shape)[..., None] + np.arange(count))
    v = None if v is None else xp.take_along_axis(v, columns[..., None, :], -1)
    return Solution(xp.take_along_axis(w, columns, -1), v, info)
