"""Time between CUDA events."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from statistics import median
from types import SimpleNamespace
from typing import Any

import cupy

from stedc.stages import DECLARED
from stedc.status import Solution
from stedc.stock import stock_stages

GRAPH_BELOW_MS = 0.1
_DELAY = cupy.RawKernel(
    'extern "C" __global__ void delay(long long n) { for (n += clock64(); clock64() < n;); }',
    "delay",
)


def median_ms(call: Callable[[], Any], budget_ms: float = 50) -> tuple[float, Any]:
    """The median of up to 15 calls after a first, each from an idle GPU, and the last result."""
    result = call()
    times: list[float] = []
    while len(times) < 15 and sum(times) < budget_ms:
        del result
        cupy.cuda.get_current_stream().synchronize()
        start, stop = cupy.cuda.Event(), cupy.cuda.Event()
        start.record()
        result = call()
        stop.record()
        stop.synchronize()
        times.append(cupy.cuda.get_elapsed_time(start, stop))
    return median(times), result


def device_ms(call: Callable[[], object], prepare: Callable[[], object]) -> float:
    """The least of three calls, each after `prepare`. The GPU starts late, to hide the host."""
    times = []
    for _ in range(3):
        prepare()
        _DELAY((1,), (1,), (10**6,))
        start = cupy.cuda.get_current_stream().record()
        call()
        stop = cupy.cuda.get_current_stream().record()
        stop.synchronize()
        times.append(cupy.cuda.get_elapsed_time(start, stop))
    return min(times)


def replayed_ms(call: Callable[[], Any]) -> tuple[float, Any]:
    """`median_ms` of a graph of the call. The current stream must not be the default one."""
    stream = cupy.cuda.get_current_stream()
    stream.begin_capture()
    try:
        result = call()
    finally:
        graph = stream.end_capture()
    return median_ms(graph.launch)[0], result


def stage_ms(solve: Callable[..., Solution]) -> dict[str, float]:
    """Device time of solve(stages=...) by stage. The GPU starts late, to hide the host's time."""
    marks = []

    def marked(name: str, stage: Callable) -> Callable:
        def run(*arguments: object) -> object:
            result = stage(*arguments)
            if result is not None:
                marks.append((name, cupy.cuda.get_current_stream().record()))
            return result

        return run

    def tridiagonalize(*arguments: Any) -> object:
        reduction = stock.tridiagonalize(*arguments)
        q = reduction.q and SimpleNamespace(apply=marked("back", reduction.q.apply))
        return reduction._replace(q=q)

    stock = stock_stages("cuda")
    names = dict.fromkeys(["scale", "sort_rows", "restore_rows", "finish"], "scale")
    names |= {"tear": "leaves", "leaves": "leaves"}
    swaps: dict[str, Any] = {x: marked(names.get(x, "merges"), getattr(stock, x)) for x in DECLARED}
    swaps["tridiagonalize"] = marked("reduce", tridiagonalize)
    headings = {"whole": "fused", "level": "merges"}
    headings |= dict.fromkeys(["scale_and_sort", "restore_and_orient"], "scale")
    fused = stock.fused._replace(
        **{x: marked(heading, getattr(stock.fused, x)) for x, heading in headings.items()},
        tree_last=lambda *_: None,  # which overlaps the stages
    )
    stages = replace(stock, **swaps).fusing(fused)
    solve(stages=stages)  # which compiles the kernels that only these stages take
    marks.clear()
    _DELAY((1,), (1,), (10**7,))
    previous = cupy.cuda.get_current_stream().record()
    solve(stages=stages).check()
    totals: dict[str, float] = defaultdict(float)
    for name, event in marks:
        totals[name] += cupy.cuda.get_elapsed_time(previous, event)
        previous = event
    return dict(totals)
