"""The public test matrices, found through STEDC_DATA.

Where they are absent a test skips, or fails if STEDC_REQUIRE_DATA=1.
"""

import json
import os
from pathlib import Path

import numpy as np
import pytest
import scipy.io

ROOT = Path(os.environ.get("STEDC_DATA") or Path(__file__).parents[3] / "shared" / "data")


def path(relative):
    found = ROOT / relative
    if not found.exists():
        give_up = pytest.fail if os.environ.get("STEDC_REQUIRE_DATA") == "1" else pytest.skip
        give_up(f"{found} is missing: set STEDC_DATA to the folder of test matrices")
    return found


def tridiagonal_names():
    return _names("tridiagonal/*.dat")


def dense_names():
    return _names("dense/*.mtx")


def tridiagonal(name):
    """(d, e) of an STCollection file, in float64."""
    rows = np.loadtxt(path(f"tridiagonal/{name}.dat"), skiprows=1, ndmin=2)
    return rows[:, 1].copy(), rows[:-1, 2].copy()


def dense(name):
    """The Hermitian matrix of a Matrix Market file's lower triangle, in double precision."""
    a = scipy.io.mmread(path(f"dense/{name}.mtx"), spmatrix=False).toarray() * 1.0
    below = np.tril(a, -1)
    return below + below.conj().T + np.diag(a.diagonal().real)


def secular_stall():
    """(poles, z, rho) of a secular equation on which laed4 stalls."""
    equation = json.loads(path("secular_stall.json").read_text())
    return np.array(equation["d"]), np.array(equation["z"]), equation["rho"]


def _names(pattern):
    """Never empty, so that a parametrised test is still there to skip or fail."""
    return sorted(file.stem for file in ROOT.glob(pattern)) or ["absent"]
