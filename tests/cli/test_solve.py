"""`stedc solve`, as it is typed."""

import errno
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose, assert_array_equal

from stedc import reference
from stedc.cli import measure
from tests.support.command import A, record, refusal, run

pytestmark = pytest.mark.usefixtures("folder")

ROOT = Path(__file__).parents[2]
# None in sys.modules makes the import fail, whether or not CuPy is installed.
WITHOUT_CUPY = "import sys; sys.modules['cupy'] = None; from stedc.cli import main; main()"


def python(*arguments, **environment):
    return subprocess.run(
        [sys.executable, *arguments],
        env=os.environ | {"PYTHONPATH": os.pathsep.join([str(ROOT), *sys.path])} | environment,
        capture_output=True,
        text=True,
    )


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.mtx", "%%MatrixMarket matrix array complex hermitian\n2 2\n2 0\n0 1\n2 0\n"),
        ("a.dat", "2\n1 2.0D0 1.0D0\n2 2.0D0 0.0D0\n"),
    ],
    ids=["dense", "tridiagonal"],
)
def test_file(name, text, device):
    Path(name).write_text(text)
    result = record(name, device=device)
    assert_allclose(result["eigenvalues"], [1, 3], rtol=1e-14)
    assert result["device"] == device
    assert result["seconds"] > 0
    assert 0 <= result["residual"] <= 10
    assert 0 <= result["orthogonality"] <= 10


@pytest.fixture(
    params=["a.npy", "a.dat", "a.npy --b a.npy"], ids=["dense", "tridiagonal", "pencil"]
)
def each_kind(request):
    Path("a.dat").write_text("2\n1 2 1\n2 2 0\n")
    return request.param.split()


def test_cuda_runs_kernels(launched, each_kind):
    record(*each_kind)
    assert not launched
    record(*each_kind, device="cuda")
    assert launched


@pytest.mark.parametrize(("field", "ratio"), [("w", "residual"), ("v", "orthogonality")])
def test_a_wrong_result_shows_in_its_ratio(monkeypatch, each_kind, field, ratio):
    def spoilt(*arguments):
        solution, *rest = solve(*arguments)
        return solution._replace(**{field: getattr(solution, field) * (1 + 1e-9)}), *rest

    solve = measure._solve
    monkeypatch.setattr(measure, "_solve", spoilt)
    result = record(*each_kind)
    assert [name for name in ("residual", "orthogonality") if result[name] > 10] == [ratio]


def test_batch_is_printed_and_saved_in_its_shape_and_precision(folder, device):
    batch = np.stack([A, 2 * A, -A]).astype(np.float32)[:, None]
    np.save("a.npy", batch)
    result = record("a.npy", "--out", "x.npz", device=device)
    with np.load("x.npz") as saved:
        assert saved.files == ["w", "v"]
        w, v = saved["w"], saved["v"]
    assert w.dtype == v.dtype == result["dtype"] == "float32"
    assert_array_equal(w, result["eigenvalues"])
    assert_allclose(w, [[[1, 3]], [[2, 6]], [[-3, -1]]], rtol=1e-5)
    assert_allclose(batch @ v, v * w[..., None, :], rtol=1e-5)
    assert sorted(path.name for path in folder.iterdir()) == ["a.npy", "x.npz"]


@pytest.mark.parametrize(
    ("name", "text"), [("b.csv", "4,1\n1,3\n"), ("b.dat", "2\n1 4 1\n2 3 0\n")], ids=["csv", "dat"]
)
def test_pencil(name, text, device):
    Path(name).write_text(text)
    a, b = np.array([[2, 1j], [-1j, 2]], np.complex64), np.array([[4.0, 1], [1, 3]])
    np.save("a.npy", np.stack([a, -a]))
    result = record("a.npy", "--b", name, "--out", "x.npz", device=device)
    w = scipy.linalg.eigvalsh(a.astype(complex), b)
    assert_allclose(result["eigenvalues"], [w, -w[::-1]], rtol=1e-14)
    assert result["dtype"] == "complex128"
    assert result["residual"] <= 10
    assert result["orthogonality"] <= 10
    with np.load("x.npz") as saved:
        assert_allclose(saved["v"][0].conj().T @ b @ saved["v"][0], np.eye(2), atol=1e-14)


def test_pencil_from_one_archive():
    np.savez("p.npz", K=A, M=2 * np.eye(2))
    lines = run("p.npz:K", "--b", "p.npz:M").stdout.splitlines()
    assert "p.npz:K with --b p.npz:M: 2 x 2" in lines[0]
    assert lines[3].split() == ["eigenvalues", "0.5", "1.5"]


def test_pencil_matches_rows_by_their_labels():
    Path("a.csv").write_text(",x,y\nx,2,0\ny,0,30\n")
    Path("b.csv").write_text("Y,X\n10,0\n0,1\n")
    assert_allclose(record("a.csv", "--b", "b.csv")["eigenvalues"], [2, 3])


@pytest.mark.parametrize(
    ("b", "cause"),
    [
        (np.eye(3), "sizes differ: A is 2 x 2 x 2, but B is 3 x 3"),
        (np.stack([A, A, A]), "batches differ"),
        (np.diag([1, -1]), "B that is not positive definite: the leading minor of order 2"),
        (np.triu(A), "error: b.npy: the matrix is not symmetric"),
    ],
)
def test_bad_pencil(b, cause):
    np.save("a.npy", np.stack([A, A]))
    np.save("b.npy", b)
    assert cause in refusal("a.npy", "--b", "b.npy")


def test_table_options():
    Path("a.csv").write_text("0;0,5;1,5\n0,5;2,000;1,000\n1,5;1,000;2,000\n")
    assert "--decimal" in refusal("a.csv", "--labels", "both")
    assert_allclose(record("a.csv", "--labels=both", "--decimal=comma")["eigenvalues"], [1, 3])
    assert_allclose(record("a.csv", "--labels=both", "--decimal=point")["eigenvalues"], [1e3, 3e3])


def test_gallery(device, request):
    if device == "cuda":
        request.getfixturevalue("gpu")  # CuPy builds the matrix
    result = record("--matrix", "Clement", "-n", "9", "--dtype", "complex64", device=device)
    assert result["dtype"] == "complex64"
    assert_allclose(result["eigenvalues"], range(-8, 9, 2), atol=1e-4)


@pytest.mark.parametrize("name", reference.NAMES)
def test_every_gallery_name(name):
    result = record("--matrix", name, "-n", "5", "--seed", "3")
    expected = np.linalg.eigvalsh(reference.matrix(name, 5, dtype=np.float64, seed=3))
    assert_allclose(result["eigenvalues"], expected, rtol=0, atol=1e-14 * abs(expected).max())


def test_summary_shows_the_ends_of_the_spectrum():
    np.save("a.npy", np.diag(np.arange(10.0)))
    lines = {line.split()[0]: line.split()[1:] for line in run("a.npy").stdout.splitlines()}
    assert lines["smallest"] == ["0", "1", "2"]
    assert lines["largest"] == ["7", "8", "9"]
    assert lines["device"][0] == "cpu"
    assert lines["time"][1] in ("ms", "s")
    assert lines["residual"][0] == lines["orthogonality"][0] == "0"


def test_file_names_stay_text():
    name = "[bold]:smile:" + "long " * 30 + ".npy"
    np.save(name, A)
    assert name in run(name).stdout
    assert refusal("[/red]\n.mtx") == r"error: [/red]\n.mtx: No such file or directory"


def test_json_is_valid_when_a_ratio_is_not_finite(monkeypatch):
    monkeypatch.setattr(measure, "error_ratios", lambda *_: (np.array(np.inf), np.array(np.nan)))
    result = record("a.npy")
    assert (result["residual"], result["orthogonality"]) == (None, None)


@pytest.mark.parametrize(
    ("a", "cause"),
    [
        (np.ones((2, 3)), "not square"),
        (np.ones((0, 0)), "empty"),
        (np.triu(A), "row 1, column 2 is 1.0, but row 2, column 1 is 0.0"),
        (np.diag([1, np.inf]), "row 2, column 2 is inf"),
        (np.full((2, 2), 1.7e308), "overflows"),
    ],
)
def test_bad_matrix(a, cause):
    np.save("a.npy", a)
    assert cause in refusal("a.npy", "--json", "--out", "x.npz")
    assert not Path("x.npz").exists()


@pytest.mark.parametrize("name", ["b.mtx", "b.mtx.gz", "b.npy", "b.npz", "b.dat", "b.csv"])
def test_missing_or_empty_file(name):
    assert refusal(name) == f"error: {name}: No such file or directory"
    Path(name).touch()
    assert refusal(name) == f"error: {name}: the file is empty"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("", "either a FILE or --matrix"),
        ("a.npy --matrix eig7", "either a FILE or --matrix"),
        ("a.npy --seed 0", "go with --matrix"),
        (".", "is a directory"),
        ("a.npy:x", "has no named parts"),
        ("a.npy --lowest 1 --highest 1", "not both"),
        ("a.npy --lowest 0", "--lowest must be 1 or more"),
        ("a.npy --highest 3", "--highest 3 is more than the matrix's 2"),
        ("a.npy --rcond 0.1", "goes with --b"),
        ("a.npy --b a.npy --rcond nan", "at least 0, and below 1"),
        ("a.npy --plot x.pdf", "must end in .png"),
        ("--matrix eig8 -n 4", "eig7"),
        ("--matrix eig7", "with -n"),
        ("--matrix eig7 -n 0", "1 or more"),
        ("--matrix eig7 -n 4 --seed -1", "--seed"),
        ("--matrix eig7 -n 9000000", "9000000 x 9000000 matrix is too big"),
    ],
)
def test_bad_arguments(arguments, cause):
    assert cause in refusal(*arguments.split())


@pytest.mark.parametrize(
    ("out", "cause"),
    [
        ("a.npy", "is the input"),
        ("link.npz", "is the input"),
        ("folder.npz", "is a directory"),
        ("nowhere/x.npz", "does not exist"),
        ("a.npy/x.npz", "Not a directory"),
        ("x.mtx", "must end in .npz"),
        pytest.param("x" * 300 + ".npz", "too long", id="long"),
    ],
)
def test_bad_out_is_refused_before_solving(out, cause, monkeypatch):
    Path("link.npz").symlink_to("a.npy")
    Path("folder.npz").mkdir()
    monkeypatch.delattr(measure, "measure")
    assert cause in refusal("a.npy", "--out", out)
    assert_array_equal(np.load("a.npy"), A)


@pytest.mark.parametrize("inputs", ["p.npz", "p.npz:K", "a.npy --b p.npz", "a.npy --b p.npz:K"])
@pytest.mark.parametrize("out", ["p.npz", "soft.npz", "hard.npz", "nowhere/../p.npz"])
def test_out_is_never_an_input(inputs, out):
    np.savez("p.npz", K=A)
    Path("soft.npz").symlink_to("p.npz")
    Path("hard.npz").hardlink_to("p.npz")
    before = Path("p.npz").read_bytes()
    assert "is the input" in refusal(*inputs.split(), "--out", out)
    assert Path("p.npz").read_bytes() == before


def test_an_interrupted_save_leaves_nothing(folder, monkeypatch):
    def interrupt(file, **arrays):
        file.write(b"half")
        raise KeyboardInterrupt

    monkeypatch.setattr(np, "savez", interrupt)
    assert run("a.npy", "--out", "x.npz").exit_code == 130
    assert [path.name for path in folder.iterdir()] == ["a.npy"]


def test_out_is_replaced_whole_or_not_at_all(folder, monkeypatch):
    def fill_the_disk(file, **arrays):
        file.write(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    out = Path("x.npz")
    out.write_bytes(b"earlier")
    out.chmod(0o600)
    with monkeypatch.context() as patch:
        patch.setattr(np, "savez", fill_the_disk)
        assert "No space left" in refusal("a.npy", "--out", "x.npz")
    assert out.read_bytes() == b"earlier"
    assert sorted(path.name for path in folder.iterdir()) == ["a.npy", "x.npz"]

    record("a.npy", "--out", "x.npz")
    with np.load(out) as saved:
        assert_allclose(saved["w"], [1, 3])
    assert out.stat().st_mode & 0o777 == 0o600


def test_running_out_of_memory(monkeypatch):
    def exhaust(*_, **__):
        raise MemoryError("Unable to allocate 3 GiB")

    monkeypatch.setattr(measure, "syevd", exhaust)
    assert refusal("a.npy") == "error: a.npy: out of memory. Unable to allocate 3 GiB"


def test_a_size_is_refused_before_the_slow_imports():
    Path("a.mtx").write_text("%%MatrixMarket matrix array real general\n9000000 9000000\n")
    blocked = "import sys; sys.modules['scipy'] = None; from stedc.cli import main; main()"
    (line,) = python("-c", blocked, "solve", "a.mtx").stderr.splitlines()
    assert "9000000 x 9000000 matrix is too big" in line


def test_without_cupy_the_default_is_the_cpu():
    result = python("-c", WITHOUT_CUPY, "solve", "a.npy", "--json")
    assert (result.returncode, result.stderr) == (0, "")
    assert json.loads(result.stdout)["device"] == "cpu"


def test_without_cupy_cuda_names_the_extra():
    result = python("-c", WITHOUT_CUPY, "solve", "a.npy", "--device", "cuda")
    (line,) = result.stderr.splitlines()
    assert result.returncode == 1
    assert "cuda13" in line


def test_with_a_gpu_the_default_is_the_gpu(gpu):
    result = python("-m", "stedc", "solve", "a.npy", "--json")
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout)["device"] == gpu


def test_module_prints_any_name_to_an_ascii_terminal():
    np.save("Vömel.npy", A)
    result = python("-m", "stedc", "solve", "Vömel.npy", "--device=cpu", PYTHONIOENCODING="ascii")
    assert result.returncode == 0, result.stderr
    assert r"V\xf6mel.npy" in result.stdout
