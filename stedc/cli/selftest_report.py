"""The lines of `stedc selftest`, as plain text for a bug report."""

from collections.abc import Callable
from functools import partial

import numpy as np

from stedc.cli.errors import printable
from stedc.drivers import syevd
from stedc.gpu import runtime
from stedc.kernels.tuning import families
from stedc.records import Array
from stedc.reference import matrix, ratios
from stedc.reference.search.selftest import CASES, Trial

TIMED = [(1024, 8, "float32"), (32, 200, "float32"), (1, 1024, "float32"), (1, 1024, "float64")]
_CHECK, _TIME = "{:<20}{:<8}{:<12}{:>4}  {}", "{:>11}  {:<9}{}"


def report() -> bool:
    """Whether all is well."""
    card = runtime().device()
    print(
        f"{card.name}: compute capability {card.capability / 10}, {card.multiprocessors} "
        f"multiprocessors, {card.shared_bytes >> 10} KB of shared memory, clusters of "
        f"{card.largest_cluster}, float64 at 1/{card.float64_ratio} of float32\n"
        f"{runtime().versions()}; the routes were {families.of(card).label}\n"
    )
    print(_CHECK.format("route", "solver", "dtype", "n", "error over its bound"))
    passed = [
        _line(partial(_CHECK.format, x.route, x.solver, x.dtype, x.n), partial(_check, x))
        for x in CASES
    ]
    print("\n" + _TIME.format("batch x n", "dtype", "beside cuSOLVER, by cupy.linalg.eigh"))
    passed += [
        _line(partial(_TIME.format, f"{batch} x {n}", dtype), partial(_time, batch, n, dtype))
        for batch, n, dtype in TIMED
    ]
    print(f"\n{sum(passed)} of {len(passed)} passed.")
    return all(passed)


def _line(format: Callable[[str], str], measure: Callable[[], str]) -> bool:
    """Whatever goes wrong on an unknown card belongs in the report, and the rest may yet work."""
    try:
        text, passed = measure(), True
    except Exception as error:
        text, passed = printable(f"FAILED: {type(error).__name__}: {error}"), False
    print(format(text), flush=True)
    return passed


def _check(case: Trial) -> str:
    if not (score := case.score()) <= 1:
        raise ArithmeticError(f"the error is {score:.3g} times its bound")
    return f"{score:.2f}"


def _time(batch: int, n: int, dtype: str) -> str:
    import cupy
    from cupyx.profiler import benchmark

    a, latest = runtime().to_device(matrix("gaussian", n, batch=batch, dtype=dtype)), {}

    def milliseconds(solve: Callable, x: Array) -> float:
        timed = benchmark(lambda: latest.update({solve: solve(x)}), n_repeat=5, n_warmup=1)
        return 1000 * float(np.median(timed.gpu_times))

    # CuPy solves a stack by Jacobi's method, which is far slower for one matrix.
    ours, theirs = milliseconds(syevd, a), milliseconds(cupy.linalg.eigh, a if batch > 1 else a[0])
    w, v, _ = latest[syevd].check()
    if not all(
        x.max() <= ratios.LIMIT for x in (ratios.residual(a, w, v), ratios.orthogonality(v))
    ):
        raise ArithmeticError("the timed result is not accurate")
    return f"{ours:.3g} ms beside {theirs:.3g} ms: {theirs / ours:.1f} times as fast"
