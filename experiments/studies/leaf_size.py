"""Which leaf size makes the tree fastest?"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from experiments.studies import trees
from experiments.studies.study import Study, grouped, panels, table
from stedc.backends import stock_stages

LEAF_SIZES = (2, 4, 8, 16, 32)  # a CUDA leaf holds at most 32 rows
SHAPES = {
    "cpu": [(128, 64), (8, 256), (1, 256), (1, 1024)],
    "cuda": [(4096, 64), (1024, 128), (640, 512), (8, 2048), (1, 1024), (1, 8192)],
}


class Row(NamedTuple):
    shape: str
    leaf_size: int
    tree_ms: float
    leaves_ms: float
    residual: float
    orthogonality: float


def measure(study: Study, batch: int, n: int, leaf_size: int) -> Row:
    t = trees.gaussian(batch, n, study.seed, study.device)
    stages = replace(stock_stages(study.device), leaf_size=leaf_size)
    torn = stages.tear(*t, leaf_size)
    times = study.ms(lambda: t.solve(stages)), study.ms(lambda: stages.leaves(torn, True))
    return Row(f"{batch} × {n}", leaf_size, *times, *t.errors(stages))


def run(
    study: Study, shapes: Sequence[tuple[int, int]] = (), leaf_sizes: Sequence[int] = LEAF_SIZES
) -> list[Row]:
    shapes = shapes or SHAPES[study.device]
    rows = [measure(study, *shape, size) for shape in study.each(shapes) for size in leaf_sizes]
    figure, grid = panels(1, 2, height=4.4, sharex=True)
    for (shape,), group in grouped(rows, "shape").items():
        best = min(row.tree_ms for row in group)
        label = f"{shape} (best: {best:.3g} ms)"
        grid[0, 0].plot(leaf_sizes, [row.tree_ms / best for row in group], "o-", label=label)
        grid[0, 1].plot(leaf_sizes, [row.leaves_ms / row.tree_ms for row in group], "o-")
    labels = "time of the tree / its best", "the leaves' share of that time"
    for axes, label in zip(grid[0], labels, strict=True):
        axes.axvline(
            stock_stages(study.device).leaf_size, color="gray", ls="--", label="stock size"
        )
        axes.set_xscale("log", base=2)
        axes.set_xticks(leaf_sizes, map(str, leaf_sizes))
        axes.set(xlabel="rows of a leaf", ylabel=label)
    figure.legend(
        *grid[0, 0].get_legend_handles_labels(), loc="outside right center", title="batch × n"
    )
    study.save(
        __doc__,
        figure,
        "The tree alone, with vectors, without fused kernels or replay, on the tridiagonal forms "
        "of Gaussian float64 matrices. Errors are in n eps.",
        table([name.replace("_", " ") for name in Row._fields], rows),
    )
    return rows


if __name__ == "__main__":
    run(Study.from_command_line("leaf_size", __doc__))
