"""What do other kinds of array and other solvers take? These are the fixed shapes of `ways_in`."""

import sys

from experiments.benchmarks.ways_in import attempt
from experiments.harness.report import setting
from experiments.harness.ways.measure import Row
from experiments.harness.ways.rows import targets

TORCH_LOOPS_ABOVE = 32


def has_fair_peer(row: Row) -> bool:
    """The loop of some releases of torch over a batch is not what torch can do."""
    return "torch" not in row.kind or row.shape.batch == 1 or row.shape.n <= TORCH_LOOPS_ABOVE


if __name__ == "__main__":
    print(f"{setting()}\n\n| work | ms | bare solve | otherwise | ms |\n|---|--:|--:|---|--:|")
    for row in targets(seed=0):
        if row.work == "sygvd" or row.kind == "torch list":  # `pencils` times the former
            continue
        times = attempt(row, "all" if has_fair_peer(row) else "none", seconds=0.1)
        if isinstance(times, str):
            sys.exit(f"{row}: {times}")
        peer = f"{times.peer:.0f}" if times.peer > 100 else f"{times.peer:.3g}"
        cells = (
            f"{times.ours:.3g}",
            f"{times.bare:.3g}",
            times.peer_name,
            peer * bool(times.peer_name),
        )
        print(f"| {row} | {' | '.join(cells)} |", flush=True)
