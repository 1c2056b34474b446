"""Runs a command as if this GPU were a lesser one, in every Python process that it starts.

python -m experiments.validation.as_card compute_75 python -m stedc stress
"""

import argparse
import os
from pathlib import Path

from experiments.validation.as_card.cards import CARDS, VARIABLE

HERE = Path(__file__).resolve().parent

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("card", choices=CARDS)
    parser.add_argument("command", nargs=argparse.REMAINDER)
    given = parser.parse_args()
    if not given.command:
        parser.error("a command is needed")
    path = filter(None, [HERE / "startup", HERE.parents[2], os.environ.get("PYTHONPATH")])
    os.environ |= {VARIABLE: given.card, "PYTHONPATH": os.pathsep.join(map(str, path))}
    os.environ.setdefault("CUDA_CACHE_MAXSIZE", str(4 << 30))  # of what the driver compiles
    os.execvp(given.command[0], given.command)
