"""Which leaf size makes the tree fastest?

It times the tree alone, with vectors, on the tridiagonal forms of Gaussian matrices, by the route
of an ordinary call: on a GPU, small merges are fused and the launches are replayed. Errors are in n
eps.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from experiments.studies import trees
from experiments.studies.study import Report, Study, grouped, main, panels, table
from stedc.stock import stock_stages

DTYPES = ("float32", "float64")
LEAF_SIZES = (4, 8, 16, 32)  # a CUDA leaf holds at most 32 rows
SHAPES = {
    "cpu": [(128, 64), (8, 256), (1, 256), (1, 1024)],
    "cuda": [(4096, 64), (640, 512), (8, 2048), (1, 1024), (1, 8192)],
}


class Row(NamedTuple):
    dtype: str
    shape: str
    leaf_size: int
    stock_size: int
    ms: float
    residual: float
    orthogonality: float


def measure(
    study: Study, shapes: Sequence[tuple[int, int]] = (), leaf_sizes: Sequence[int] = LEAF_SIZES
) -> list[Row]:
    rows, stock_size = [], stock_stages(study.device).leaf_size
    cases = [(dtype, *shape) for shape in shapes or SHAPES[study.device] for dtype in DTYPES]
    for dtype, batch, n in study.each(cases):
        t = trees.gaussian(batch, n, study.seed, study.device, dtype)
        for size in leaf_sizes:
            stages = stock_stages(study.device, leaf_size=size)
            ms = study.ms(partial(t.solve, stages))
            rows.append(Row(dtype, f"{batch} × {n}", size, stock_size, ms, *t.errors(stages)))
    return rows


def report(rows: list[Row]) -> Report:
    figure, grid = panels(1, 2, height=4.4, sharex=True, sharey=True)
    sizes, stock = sorted({row.leaf_size for row in rows}), rows[0].stock_size
    cells, losses = [], []
    for (dtype, shape), group in grouped(rows, "dtype", "shape").items():
        best = min(row.ms for row in group)
        grid[0, DTYPES.index(dtype)].plot(
            sizes, [row.ms / best for row in group], "o-", label=shape
        )
        cells.append((dtype, shape, *(row.ms for row in group)))
        losses += [row.ms / best - 1 for row in group if row.leaf_size == stock]
    for axes, dtype in zip(grid[0], DTYPES, strict=True):
        axes.axvline(stock, color="gray", linestyle="--", label="stock size")
        axes.set_xscale("log", base=2)
        axes.set_xticks(sizes, map(str, sizes))
        axes.set(title=dtype, xlabel="rows of a leaf")
    grid[0, 0].set_ylabel("time of the tree / its best")
    figure.legend(
        *grid[0, 0].get_legend_handles_labels(), loc="outside right center", title="batch × n"
    )
    title = (
        f"The stock leaves of {stock} rows are the fastest in {losses.count(0)} of {len(losses)} "
        f"cases, and at most {max(losses):.0%} slower than the best"
    )
    header = ["dtype", "batch × n", *(f"ms with {size}" for size in sizes)]
    return Report(title, figure, table(header, cells))


if __name__ == "__main__":
    main("leaf_size", Row, measure, report)
