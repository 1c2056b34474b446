"""`stedc stages`, as it is typed."""

import json
import sys
from dataclasses import replace

import numpy as np
import pytest
from matplotlib.image import imread
from typer.testing import CliRunner

from stedc import stock_stages
from stedc.cli import app, stages
from stedc.reference import StageCheck, check_stages, matrix
from stedc.reference.lapack import dense
from tests.support.figures import marks

GALLERY = "--matrix", "wilkinson", "-n", "24"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("FORCE_COLOR", raising=False)
    return tmp_path


def run(*arguments, device="cpu"):
    return CliRunner().invoke(app, ["stages", *arguments, "--device", device])


def output(*arguments, device="cpu"):
    result = run(*arguments, device=device)
    assert result.exit_code == 0, (result.output, result.exception)
    return result.stdout


def record(*arguments):
    return json.loads(output(*arguments, "--json"), parse_constant=pytest.fail)


def test_the_table(device):
    np.save("a.npy", matrix("wilkinson", 24, dtype="float32"))
    text = output("a.npy", device=device)
    lines = text.splitlines()
    assert lines[0].startswith(f"a.npy: 24 x 24, float32, on {device}")
    assert max(map(len, lines)) <= 100
    assert lines[-1].split()[0] == "syevd"
    assert "small z" in text and "rotation" in text and "iterations" in text
    assert "!" not in text


def test_cuda_runs_kernels(launched):
    np.save("a.npy", matrix("wilkinson", 3, dtype="float32"))
    output("a.npy", device="cuda")
    assert "solve_leaves" in launched


def test_json_holds_the_records():
    found = record(*GALLERY)
    rows = found.pop("rows")
    assert found == {
        "matrix": "wilkinson",
        "shape": [24, 24],
        "dtype": "float64",
        "device": "cpu",
        "judge": "lapack",
        "limit": 10,
    }
    assert list(rows[0]) == [*StageCheck._fields, "sound"]
    expected = check_stages(matrix("wilkinson", 24))
    assert [tuple(row.values())[:5] for row in rows] == [row[:5] for row in expected]


def test_a_faulty_stage_is_marked(monkeypatch):
    faulty = replace(stock_stages(), vectors=lambda *x: stock_stages().vectors(*x) * np.nan)
    monkeypatch.setattr(stages, "stock_stages", lambda _: faulty)
    marked = [line for line in output(*GALLERY).splitlines() if line.startswith("!")]
    assert marked[0].split()[:3] == ["!", "vectors", "1"]
    assert marked[-1] == "! is outside the limit, first at vectors, level 1"
    first = next(row for row in record(*GALLERY)["rows"] if not row["sound"])
    assert (first["stage"], first["ours"]) == ("vectors", None)


def test_a_failure_of_lapack_is_told(monkeypatch):
    call = dense.call
    monkeypatch.setattr(dense, "call", lambda name, *x: call(name, *x) or name == "stedc")
    text = output(*GALLERY)
    assert "failed" in next(line for line in text.splitlines() if line.startswith("  tree"))
    assert "LAPACK failed at tree: stedc did not converge for 1 of 1 matrices" in text
    assert "!" not in text


def test_files(folder):
    np.save("batch.npy", matrix("gaussian", 5, batch=2, dtype="complex64"))
    (folder / "t.dat").write_text("3\n1 2 1\n2 2 1\n3 2 0\n")
    for name, shape in ("batch.npy", [2, 5, 5]), ("t.dat", [3, 3]):
        found = record(name, "--judge", "mpmath")
        assert (found["shape"], found["judge"]) == (shape, "mpmath")
        assert {row["sound"] for row in found["rows"]} == {True}


@pytest.mark.parametrize(("n", "merges"), [("1", False), ("24", True)])
def test_the_figure(saved_figures, n, merges):
    assert "syevd" in output("--matrix", "wilkinson", "-n", n, "--plot", "x.png")
    assert imread("x.png").std() > 0
    (figure,) = saved_figures
    assert [marks(axes) > 0 for axes in figure.axes] == [True, True, merges, merges]


@pytest.mark.parametrize(
    ("arguments", "missing", "message"),
    [
        ((), None, "give either a FILE or --matrix"),
        (("absent.npy",), None, "absent.npy: No such file"),
        ((*GALLERY, "--plot", "x.pdf"), None, "--plot x.pdf: the name must end in .png"),
        ((*GALLERY, "--plot", "x.png"), "matplotlib", "extra `plot`"),
        ((*GALLERY, "--judge", "mpmath"), "mpmath", "extra `mpmath`"),
        (("--matrix", "eig7", "-n", "65", "--judge", "mpmath"), None, "up to n = 64, got n = 65"),
    ],
)
def test_refusals(monkeypatch, folder, arguments, missing, message):
    if missing:
        monkeypatch.setitem(sys.modules, missing, None)
    result = run(*arguments)
    assert (result.exit_code, result.stdout) == (1, "")
    (line,) = result.stderr.splitlines()
    assert message in line
    assert not list(folder.iterdir())
