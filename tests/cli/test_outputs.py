"""What `stedc solve` writes: CSV, figures, and the sound part of a batch."""

import csv
import json
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from stedc.reference import matrix
from tests.support.command import A, record, refusal, run

pytestmark = pytest.mark.usefixtures("folder")


def rows_of(name):
    with Path(name).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex128"])
def test_csv_holds_every_digit(dtype):
    np.save("a.npy", matrix("gaussian", 4, batch=2, dtype=dtype))
    for out in "x.csv", "x.npz":
        record("a.npy", "--highest", "3", "--out", out)
    header, *rows = rows_of("x.csv")
    assert header == ["matrix", "number", "eigenvalue", "v1", "v2", "v3", "v4"]
    assert [row[:2] for row in rows] == [[i, k] for i in "01" for k in "234"]
    found = np.array([list(map(complex, row[2:])) for row in rows]).reshape(2, 3, 5)
    with np.load("x.npz") as saved:
        expected = np.concatenate([saved["w"][..., None], saved["v"].mT], axis=2)
    assert_array_equal(found.astype(np.promote_types(dtype, "F")), expected)


def test_csv_keeps_labels_as_text():
    changed = ["=1+1", "+x", "-x", "@x", "007", "1-2", "SEPT2", "true"]
    kept = ["größe", 'a, "b"', "2020"]
    with Path("a.csv").open("w", encoding="utf-8", newline="") as file:
        labels = changed + kept
        rows = ([label, *row] for label, row in zip(labels, np.eye(11), strict=True))
        csv.writer(file).writerows([["", *labels], *rows])
    record("a.csv", "--out", "x.csv")
    assert rows_of("x.csv")[0][2:] == [f"'{label}" for label in changed] + kept


def test_the_plot_of_a_spectrum(saved_figures):
    np.save(name := r"$\frac$ 行列.npy", np.diag([1, 2, 4]))
    record(name, "--highest", "2", "--plot", "x.png")
    (line,) = saved_figures[0].axes[0].lines
    assert_allclose(line.get_xydata(), [[2, 2], [3, 4]])
    assert Path("x.png").read_bytes().startswith(b"\x89PNG")


def test_the_plot_of_a_batch_has_a_line_for_each_band(saved_figures):
    np.save("a.npy", [A, 2 * A, 4 * A])
    record("a.npy", "--plot", "x.png")
    assert_allclose(
        [x.get_ydata() for x in saved_figures[0].axes[0].lines], [[1, 2, 4], [3, 6, 12]]
    )


def test_a_plot_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert "extra `plot`" in refusal("a.npy", "--plot", "x.png")


@pytest.mark.parametrize(
    ("a", "b", "info", "cause"),
    [
        (A * np.nan, np.eye(2), -1, "a.npy: matrix [1] of the batch is not finite"),
        (np.triu(A), np.eye(2), -2, "a.npy: matrix [1] of the batch is not symmetric"),
        (A, np.diag([1, np.inf]), -1, "b.npy: matrix [1] of the batch is not finite"),
        (A, np.diag([1, -1]), 2, "matrix [1] of the batch has a B that is not positive definite"),
        (A * 8e307, np.eye(2), -3, "matrix [1] of the batch"),
    ],
)
def test_one_bad_matrix_leaves_the_rest_solved(device, a, b, info, cause):
    np.save("a.npy", [A, a, 2 * A])
    np.save("b.npy", [np.eye(2), b, np.eye(2)])
    Path("x.npz").write_bytes(b"earlier")
    result = run("a.npy", "--b", "b.npy", "--json", "--out", "x.npz", device=device)
    (line,), found = result.stderr.splitlines(), json.loads(result.stdout)
    assert result.exit_code == 1 and cause in line and "saved as x.partial.npz" in line
    assert (found["failed"], found["eigenvalues"][1]) == ([[1]], [None, None])
    assert found["residual"] <= 10
    assert Path("x.npz").read_bytes() == b"earlier"
    with np.load("x.partial.npz") as saved:
        assert saved["info"].tolist() == [0, info, 0]
        assert_allclose(saved["w"], [[1, 3], [np.nan, np.nan], [2, 6]])


def test_a_partial_result_does_not_overwrite_an_input():
    np.savez("x.partial.npz", [A, A * np.nan])
    before = Path("x.partial.npz").read_bytes()
    assert "not saved" in run("x.partial.npz", "--out", "x.npz").stderr
    assert Path("x.partial.npz").read_bytes() == before
