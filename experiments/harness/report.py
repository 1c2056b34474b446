"""A benchmark's table, figure and figures in full, under $STEDC_RESULTS (default: results/)."""

import json
from collections.abc import Iterable

import cupy
import matplotlib.pyplot as plt

from experiments.harness import cusolver
from experiments.harness.compare import Comparison
from experiments.harness.results import result_path
from stedc.gpu import runtime

HEADER = (
    "| case | batch × n | dtype | ms | cuSOLVER ms | speed-up | × floor | errors | ms by stage |\n"
    "|---|--:|---|--:|--:|--:|--:|---|---|"
)


def setting() -> str:
    driver = cupy.cuda.runtime.driverGetVersion()
    return (
        f"{runtime().device().name}, CUDA {driver // 1000}.{driver % 1000 // 10}, "
        f"cuSOLVER {cusolver.version()}, CuPy {cupy.__version__}"
    )


def tabulate(name: str, comparisons: Iterable[Comparison]) -> list[Comparison]:
    """Print each comparison as it is made, and save them all."""
    print(setting(), HEADER, sep="\n\n")
    rows = []
    for row in comparisons:
        rows.append(row)
        print(_line(row), flush=True)
    saved = {"setting": setting(), "rows": [row._asdict() for row in rows]}
    result_path(f"{name}.json").write_text(json.dumps(saved), encoding="utf-8")
    return rows


def speedup_cells(ms: float, peers: dict[str, float]) -> str:
    """Two cells of a table: the quickest peer, and our speed-up over it."""
    if not peers:
        return "this version has no route | "
    peer_ms, name = min((x, name) for name, x in peers.items())
    return f"{peer_ms:.3g} ({name}) | **{peer_ms / ms:.1f}**"


def draw_speedups(name: str, rows: list[Comparison]) -> None:
    figure, axes = plt.subplots(figsize=(8, 1 + 0.25 * len(rows)), layout="constrained")
    labels = [f"{_case(row)}, {row.batch} × {row.n}, {row.dtype}" for row in rows]
    bars = axes.barh(range(len(rows)), [row.speedup for row in rows], tick_label=labels)
    axes.bar_label(bars, fmt=" %.1f")
    axes.axvline(1, color="black", linewidth=1)
    axes.set(xscale="log", xlabel="speed-up over the best cuSOLVER route")
    axes.invert_yaxis()
    figure.suptitle(setting(), fontsize="medium")
    figure.savefig(result_path(f"{name}.png"))


def _case(row: Comparison) -> str:
    return row.case + ("" if row.vectors else ", values")


def _line(row: Comparison) -> str:
    cells = (
        _case(row),
        f"{row.batch} × {row.n}",
        row.dtype,
        f"{row.ms:.4g}" + (f" (graph: {row.replays[0]:.4g})" if row.replays else ""),
        f"{row.peer_ms:.4g} ({row.peer})",
        f"{row.speedup:.2f}"
        + (f" (graphs: {row.replays[1] / row.replays[0]:.2f})" if row.replays else ""),
        f"{row.ms / row.floor_ms:.0f}",
        f"{row.residual:.2f} {row.orthogonality:.2f} {row.eigenvalue_error:.2f}",
        " ".join(f"{name} {ms:.3g}" for name, ms in row.stages.items()),
    )
    return f"| {' | '.join(cells)} |"
