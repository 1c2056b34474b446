"""`stedc solve --svd`: rectangular files, and what is reported and saved."""

import csv
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import scipy.sparse

from stedc.cli import memory
from stedc.cli.errors import CommandError
from stedc.cli.readers import read
from stedc.cli.readers.layout import Labels
from stedc.cli.request import Request
from tests.support.checks import assert_svd
from tests.support.command import record, refusal, run, summary

pytestmark = pytest.mark.usefixtures("folder")

X = np.array([[1.5, -2], [0.25, 7], [3, 0]])
S = np.linalg.svd(X, compute_uv=False)


def matrix_in(name, labels=None):
    return read(Path(name), labels and Labels(labels), request=Request(svd=True)).a


def table(text, labels=None):
    Path("x.csv").write_text(text)
    return matrix_in("x.csv", labels)


def save_hdf5(name, x):
    with pytest.importorskip("h5py").File(name, "w") as file:
        file["x"] = x


def save_workbook(name, x):
    book = pytest.importorskip("openpyxl").Workbook()
    for row in x.tolist():
        book.active.append(row)
    book.save(name)


WRITERS = {
    "x.npy": np.save,
    "x.npz": np.savez,
    "sparse.npz": lambda name, x: scipy.sparse.save_npz(name, scipy.sparse.csr_array(x)),
    "x.mtx": scipy.io.mmwrite,
    "sparse.mtx": lambda name, x: scipy.io.mmwrite(name, scipy.sparse.coo_array(x)),
    "x.mat": lambda name, x: scipy.io.savemat(name, {"x": x}),
    "sparse.mat": lambda name, x: scipy.io.savemat(name, {"x": scipy.sparse.csc_array(x)}),
    "x.h5": save_hdf5,
    "x.xlsx": save_workbook,
    "x.txt.gz": np.savetxt,
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_holds_any_shape(name):
    for x in X, X.T, X[:, :1], X[:1], np.eye(3, 2) / 2, np.array([[2.5, 1], [0, 3]]):
        WRITERS[name](name, x)
        np.testing.assert_array_equal(matrix_in(name), x, strict=True)


def test_a_batch_from_matlab_is_its_pages_and_one_from_scipy_is_in_doubt():
    scipy.io.savemat("x.mat", {"x": np.dstack([X, 2 * X, 3 * X, 4 * X])})
    assert "first or last" in refusal("x.mat", "--svd")
    Path("x.mat").write_bytes(Path("x.mat").read_bytes().replace(b"file P", b"file,P", 1))
    np.testing.assert_array_equal(matrix_in("x.mat"), [X, 2 * X, 3 * X, 4 * X])


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("Results\nYear,2024\n\nname,p,q\na,1.5,-2\nb,0.25,7\nc,3,0\nSource: none", None),
        ("p;q\n1,5;-2\n0,25;7\n3;0", None),
        (",0,1\n0,1.5,-2\n1,0.25,7\n2,3,0", None),
        (",p,q\n5,1.5,-2\n2,0.25,7\n9,3,0", None),
        ("year,2020,2021\n1,1.5,-2\n2,0.25,7\n3,3,0", None),
        ("Two words\n   0 1\n0 1.5 -2\n1 0.25 7\n2 3 0", None),
        ("  p q\n0 1.5 -2\n1 0.25 7\n2 3 0", None),
        ("b,1.5,-2\na,0.25,7\nc,3,0", None),
        ("0,1\n1.5,-2\n0.25,7\n3,0", "columns"),
        ("id,p,q\n1,1.5,-2\n2,0.25,7\n3,3,0", "rows"),
        ("id,p,q\n1,1.5,-2\n2,0.25,7\n3,3,0", "both"),
        ("name,2020,2021\na,1.5,-2\nb,0.25,7\nc,3,0", "both"),
    ],
)
def test_labels_and_titles_are_left_out(text, labels):
    np.testing.assert_array_equal(table(text, labels), X)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0,1\n1.5,-2\n0.25,7\n3,0", "first row may be labels"),
        ("name,2020,2021\na,1.5,-2\nb,0.25,7", "first row may be labels"),
        ("id,p\n1,5\n2,3\n7,1", "first column may be labels"),
        ("0,1.5\n1,0.25", "first column may be labels"),
        ("1,1,2.5\n2,1,3\n2,2,1\n3,1,4\n3,3,5", "'i j value'.*--labels none"),
        ("1.5,-2\n0.25\n3,0", "line 2, cell 2 is empty"),
        ("a,1.5\nb,0.25,7\nc,3,0", "line 1, cell 3 is empty"),
        ("1.5,-2,4\n0.25,7,1\n3,n/a,oops", "line 3, cell 2"),
        ("1.5,-2\n0.25,7\nNA,NA", "line 3, cell 1"),
        ("NaN,NaN\n1.5,-2\n0.25,7", "line 1"),
        ("1.5,-2\n0.25,7\nNaN,NaN", "row 3, column 1 is nan"),
        ("p,Total\n1.5,-2\n0.25,7", "column of totals"),
    ],
)
def test_a_table_in_doubt_is_refused(text, message):
    with pytest.raises(CommandError, match=message):
        table(text)


def test_small_tables_of_whole_numbers_are_matrices():
    assert table("1,2,3\n4,5,6").shape == (2, 3)
    assert table("1,1,2\n2,1,3\n2,2,1\n3,1,4\n3,3,5", "none").shape == (5, 3)


def test_a_table_is_judged_by_its_own_shape_as_it_is_read(monkeypatch):
    monkeypatch.setattr(memory, "memory_bytes", lambda: 10**5)
    assert table(",".join(["0.5"] * 1000)).shape == (1, 1000)
    with pytest.raises(CommandError, match=r"has over 799 rows.*too big for memory"):
        table("0.5,1\n" * 5000)


@pytest.mark.parametrize(
    ("options", "wanted"), [("", (0, 2)), ("--highest 2", (0, 1)), ("--lowest 1", (2, 2))]
)
def test_the_saved_triplets_are_those_asked_for(options, wanted, device):
    real, imaginary = np.random.default_rng(0).standard_normal((2, 4, 3, 5))
    np.save("x.npy", a := (real + 1j * imaginary).astype("complex64"))
    found = record("x.npy", "--svd", "--out", "out.npz", *options.split(), device=device)
    with np.load("out.npz") as saved:
        assert_svd(a, saved["u"], saved["s"], saved["vh"], subset=wanted)
        assert saved["s"].tolist() == found["singular_values"] and "eigenvalues" not in found
    assert 0 < found["residual"] < 10 and 0 < found["orthogonality"] < 10


def test_the_summary_and_the_table_name_what_they_hold():
    Path("x.csv").write_text(",p,=q\na,1.5,-2\nb,0.25,7\nc,3,0")
    lines = summary("x.csv", "--svd", "--lowest", "1", "--out", "out.csv")
    assert float(lines["singular values"]) == pytest.approx(S[1])
    assert lines["position"] == "2 of 2, from the largest" and "3 x 2" in lines["matrix"]
    header, row = csv.reader(Path("out.csv").read_text("utf-8-sig").splitlines())
    assert header == ["number", "singular value", "u a", "u b", "u c", "v p", "v =q"]
    number, s, *entries = map(float, row)
    assert number == 2 and X @ entries[3:] == pytest.approx(s * np.array(entries[:3]))


def test_values_alone_and_planted_ones():
    found = record("--matrix", "clement", "-n", "5", "--svd", "--values-only", "--out", "out.npz")
    assert found["singular_values"] == pytest.approx([4, 4, 2, 2, 0], abs=1e-14)
    assert found["residual"] is None and found["planted_error"]["in_eps"] < 10
    with np.load("out.npz") as saved:
        assert list(saved) == ["s"]


def test_a_failed_matrix_leaves_the_others_solved():
    np.save("x.npy", [X, X * np.nan, np.full((3, 2), 1e308)])
    result = run("x.npy", "--svd", "--out", "out.npz")
    assert result.exit_code == 1 and "matrix [1] of the batch is not finite" in result.stderr
    with np.load("out.partial.npz") as saved:
        assert saved["info"].tolist() == [0, -1, -3] and saved["s"][0] == pytest.approx(S)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("x.npy", "not square: it is 3 x 2; for its singular values, add --svd"),
        ("x.npy --svd --highest 3", "more than the matrix's 2 singular values"),
        ("x.npy --svd --b a.npy", "--b does not go with --svd"),
        ("x.npy --svd --triangle upper", "--triangle does not go with --svd"),
        ("huge.npy --svd", "a singular value that overflows"),
        ("x.mtx --svd", "the banner says symmetric, but the matrix is not square"),
    ],
)
def test_bad_input_gets_one_line(arguments, message):
    np.save("x.npy", X)
    np.save("huge.npy", np.full((3, 2), 1e308))
    Path("x.mtx").write_text("%%MatrixMarket matrix coordinate real symmetric\n3 2 1\n2 1 1\n")
    assert message in refusal(*arguments.split())
