"""Where benchmarks and studies write: $STEDC_RESULTS, or else results/."""

import os
from pathlib import Path


def result_path(name: str) -> Path:
    folder = Path(os.environ.get("STEDC_RESULTS", "results"))
    folder.mkdir(parents=True, exist_ok=True)
    return folder / name
