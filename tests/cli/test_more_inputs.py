"""Windows of values, a diagonal B, and files from Fortran, Julia and sparse collections."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import scipy.linalg
import scipy.sparse

from stedc.cli import memory
from stedc.cli.problems import Band, Tridiagonal
from stedc.cli.readers import read
from stedc.cli.request import Request
from tests.support.command import record, refusal, run, summary

pytestmark = pytest.mark.usefixtures("folder")
K = np.array([[2.0, -1, 0], [-1, 2, -1], [0, -1, 2]])


@pytest.mark.parametrize("more", [(), ("--values-only",)])
def test_a_window_holds_the_pairs_above_its_start_and_up_to_its_end(more):
    np.save("d.npy", np.diag([5.0, -2, 1, 3, 7]))
    assert record("d.npy", "--between", "-2", "5", *more)["eigenvalues"] == [1, 3, 5]
    assert record("d.npy", "--between", "-inf", "0", *more)["eigenvalues"] == [-2]
    assert summary("d.npy", "--between", "2", "inf", *more)["position"].startswith("3 to 5 of 5")
    for empty in ("8", "9"), ("-9", "-8"), ("1.5", "2"):
        assert summary("d.npy", "--between", *empty, *more)["eigenvalues"] == "none"


def test_a_window_pads_a_batch_and_leaves_a_failed_matrix_out():
    np.save("d.npy", [np.diag([1.0, 2, 3]), np.diag([-5.0, 0, 2.5]), np.full((3, 3), np.nan)])
    assert run("d.npy", "--between", "1.5", "4", "--out", "x.npz", "--plot", "x.png").exit_code == 1
    saved = np.load("x.partial.npz")
    np.testing.assert_array_equal(saved["w"], [[2, 3], [2.5, np.inf], [np.nan, np.nan]])
    assert saved["v"][:2].tolist() == [[[0, 0], [1, 0], [0, 1]], [[0, 0], [0, 0], [1, 0]]]
    np.save("d.npy", [K, K])
    assert summary("d.npy", "--between", "8", "9", "--plot", "x.png")["eigenvalues"] == "none"


def test_a_window_ends_where_the_library_s_does_and_an_empty_one_has_no_ratios():
    np.save("d.npy", np.diag(np.float32([0.1, 0.2, 0.3])))
    assert summary("d.npy", "--between", "0.1", "0.3")["eigenvalues"] == "0.2  0.3"
    assert len(record("d.npy", "--between", "-1e300", "1e300")["eigenvalues"]) == 3
    found = record("d.npy", "--between", "10", "20")
    assert (found["eigenvalues"], found["residual"], found["orthogonality"]) == ([], None, None)
    assert "residual" not in summary("d.npy", "--between", "10", "20")


@pytest.mark.parametrize("more", [(), ("--values-only",)])
def test_a_few_pairs_of_a_long_tridiagonal_matrix_climb_no_tree(monkeypatch, more):
    d = np.arange(8192.0)
    scipy.sparse.save_npz("t.npz", scipy.sparse.diags([d[1:] ** 0, d, d[1:] ** 0], (-1, 0, 1)))
    monkeypatch.setattr("stedc.pipeline.climb_tree", None)
    expected = scipy.linalg.eigvalsh_tridiagonal(d[:50], np.ones(49))[:2]
    assert record("t.npz", "--lowest", "2", *more)["eigenvalues"] == pytest.approx(expected)


def test_labels_of_b_that_contradict_those_of_a_are_refused():
    Path("a.csv").write_text(",x,y,z\nx,4,1,0\ny,1,3,1\nz,0,1,2\n")
    for name, text in {"typo": "Z,3\nx1,1\ny,2", "renamed": "x,1\ny2,2\nz,3"}.items():
        Path(f"{name}.csv").write_text(text)
    assert "'Z' is row 3 of A, but row 1 of B; A has no 'x1'" in refusal("a.csv", "--b", "typo.csv")
    expected = scipy.linalg.eigvalsh([[4, 1, 0], [1, 3, 1], [0, 1, 2]], np.diag([1, 2, 3]))
    assert record("a.csv", "--b", "renamed.csv")["eigenvalues"] == pytest.approx(expected)


def test_a_vector_that_is_misread_gets_advice_that_helps():
    np.save("i.npy", np.eye(3))
    Path("commas.csv").write_text(text := "1,5\n2,5\n3,5\n")
    assert "a first line 'sep=;'" in refusal("i.npy", "--b", "commas.csv")
    Path("commas.csv").write_text(f"sep=;\n{text}")
    assert record("i.npy", "--b", "commas.csv")["eigenvalues"][-1] == pytest.approx(1 / 1.5)
    Path("series.csv").write_text("0\n1.0\n2.0\n3.0\n")
    assert "a header that is a number" in refusal("i.npy", "--b", "series.csv")


def test_a_window_that_makes_no_sense_is_refused():
    assert "LO < HI" in refusal("a.npy", "--between", "2", "1")
    assert "LO < HI" in refusal("a.npy", "--between", "nan", "1")
    assert "--lowest or --between, not both" in refusal(
        "a.npy", "--between", "0", "1", "--lowest", "1"
    )


MASSES = np.array([1.0, 2.5, 4.0])
VECTORS = {
    "m.npy": lambda: np.save("m.npy", MASSES),
    "m.mat": lambda: scipy.io.savemat("m.mat", {"m": MASSES}),
    "m.mtx": lambda: scipy.io.mmwrite("m.mtx", MASSES[:, None]),
    "sparse.mtx": lambda: scipy.io.mmwrite("sparse.mtx", scipy.sparse.coo_array(MASSES[:, None])),
    "column.txt": lambda: np.savetxt("column.txt", MASSES, header="kg"),
    "row.csv": lambda: Path("row.csv").write_text("z;x;y\n4;1;2,5\n"),
    "named.csv": lambda: Path("named.csv").write_text("node,mass\nz,4\nx,1\ny,2.5\n"),
    "series.csv": lambda: Path("series.csv").write_text(",0\n0,1.0\n1,2.5\n2,4.0\n"),
}


@pytest.mark.parametrize("name", VECTORS)
def test_a_vector_is_the_diagonal_of_b(name):
    Path("k.csv").write_text(",x,y,z\nx,2,-1,0\ny,-1,2,-1\nz,0,-1,2\n")
    VECTORS[name]()
    expected = scipy.linalg.eigvalsh(K, np.diag(MASSES))
    assert record("k.csv", "--b", name)["eigenvalues"] == pytest.approx(expected, rel=1e-14)
    assert "square" in refusal(name)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("node,mass\nx,n/a\ny,1\nz,2\n", "line 2, cell 2: 'n/a' is not a number"),
        ("1\n2\nnan\n", "row 3, column 3 is nan"),
        ("x,1\nTotal,1\n", "looks like a row of totals"),
    ],
)
def test_a_damaged_end_of_a_vector_is_not_taken_for_a_title_or_a_note(text, cause):
    Path("m.csv").write_text(text)
    assert cause in refusal("a.npy", "--b", "m.csv")


@pytest.mark.parametrize("text", ["2,0\n0,4\n", "0,1\n2,0\n0,4\n", ",x,y\nx,2,0\ny,0,4\n"])
def test_a_small_b_is_not_taken_for_a_labelled_vector(text):
    Path("b.csv").write_text(text)
    found = read(Path("b.csv"), request=Request(takes_vector=True))
    assert found.a.tolist() == [[2, 0], [0, 4]]


@pytest.mark.parametrize(
    "text",
    [
        " (2.00000000,0.00000000)  (0.00000000,-1.00000000)\n (0.0,1.0E+00)  (2.0D0,0.0)\n",
        "(  2.0,  0.0),(  0.0, -1.0)\n(  0.0,  1.0),(  2.0,  0.0)\n",
        "2.0 + 0.0im\t0.0 - 1.0im\n0.0 + 1.0e0im\t2.0 + 0.0im\n",
        "2 + 0im 0 - 1im\n0+1im 2+0im\n",
    ],
)
def test_complex_numbers_of_fortran_and_julia(text):
    Path("z.txt").write_text(text)
    assert read(Path("z.txt")).a.tolist() == [[2, -1j], [1j, 2]]


def test_an_accountant_s_negative_number_is_not_complex():
    Path("z.txt").write_text("2\t(1,234)\n(1,234)\t2\n")
    assert "'(1,234)' is not a number" in refusal("z.txt")


@pytest.mark.parametrize("text", ["2,1,a\n1,2,b\n", "x,y,note\n2,1,checked\n1,2,\n"])
def test_words_after_the_last_column_are_named(text):
    Path("t.csv").write_text(text)
    assert "column 3 holds words after the numbers" in refusal("t.csv")


def test_harwell_boeing_files():
    scipy.io.hb_write("k.rua", scipy.sparse.csc_array(K))
    scipy.io.hb_write("k.rsa", scipy.sparse.csc_array(np.tril(K)))
    text = Path("k.rsa").read_text().replace("RUA", "RSA")
    Path("k.rsa").write_text(text)
    for name in "k.rua", "k.rsa":
        assert read(Path(name)).dense().a.tolist() == K.tolist()
    for wrong in text.replace("RSA", "CHA"), text[: text.rindex("\n", 0, -1)]:
        Path("k.rsa").write_text(wrong)
        assert "Harwell-Boeing file of type" in refusal("k.rsa")
    Path("k.rsa").write_text(Path("k.rua").read_text().replace("RUA", "RSA"))
    assert "is given more than once" in refusal("k.rsa")


def test_large_sparse_files_are_not_expanded(monkeypatch):
    monkeypatch.setattr(memory, "memory_bytes", lambda: 2**30)
    n, values = 60_000, Request(vectors=False)
    chain = scipy.sparse.diags_array([1.0, 1.0], offsets=[-1, 1], shape=(n, n), format="csc")
    scipy.io.savemat("chain.mat", {"chain": chain.astype(bool)})
    assert isinstance(read(Path("chain.mat"), request=values), Tridiagonal)
    scipy.io.mmwrite("band.mtx", (chain @ chain).tocoo(), symmetry="general")
    assert read(Path("band.mtx"), request=values).lower.shape == (3, n)


def test_a_band_has_the_eigenvalues_of_its_dense_matrix():
    n, rng = 1000, np.random.default_rng(0)
    half = scipy.sparse.diags_array([rng.random(n), 1j * rng.random(n - 2)], offsets=[0, -2])
    scipy.sparse.save_npz("band.npz", a := (half + half.conj().T).tocsr())
    band = read(Path("band.npz"), request=Request(vectors=False))
    assert isinstance(band, Band) and np.array_equal(band.dense().a, a.toarray())
    found = record("band.npz", "--values-only", "--highest", "2")["eigenvalues"]
    assert found == pytest.approx(scipy.linalg.eigvals_banded(band.lower, True)[-2:], rel=1e-13)


@pytest.mark.skipif(sys.platform != "linux", reason="needs signals and /dev/full")
@pytest.mark.exhaustive
def test_a_terminated_save_and_a_full_disk_leave_no_litter_and_no_traceback():
    path = {"PYTHONPATH": str(Path(__file__).parents[2])}
    options = {"env": os.environ | path, "stderr": subprocess.PIPE, "text": True}
    program = """import os, signal, numpy, stedc.cli
numpy.savez = lambda *_, **__: os.kill(os.getpid(), signal.SIGTERM)
stedc.cli.main()"""
    ended = subprocess.run(
        [sys.executable, "-c", program, "solve", "a.npy", "--out", "x.npz"], **options
    )
    assert ended.returncode == 128 + signal.SIGTERM
    assert [x.name for x in Path().iterdir()] == ["a.npy"]
    for style in [], ["--json"]:
        with Path("/dev/full").open("w") as full:
            ended = subprocess.run(
                [sys.executable, "-m", "stedc", "solve", "a.npy", *style], stdout=full, **options
            )
        assert (ended.returncode, ended.stderr) == (
            1,
            "error: cannot write the output: No space left on device\n",
        )
