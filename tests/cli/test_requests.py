"""`stedc solve` gives what was asked: some pairs, one triangle, another dtype, a smaller basis."""

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import scipy.linalg
import scipy.sparse
from numpy.testing import assert_allclose

from stedc.cli import memory
from stedc.reference import matrix
from tests.support.command import A, record, refusal, run, summary
from tests.support.pencils import cantilever, condensed_spectrum, operator_in

pytestmark = pytest.mark.usefixtures("folder")


def save_toeplitz(n):
    """As a.dat and a.mtx. Returns its eigenvalues."""
    Path("a.dat").write_text(f"{n}\n" + "".join(f"{i + 1} 2 1\n" for i in range(n)))
    a = scipy.sparse.diags_array([1.0, 2, 1], offsets=[-1, 0, 1], shape=(n, n))
    scipy.io.mmwrite("a.mtx", a)
    return 2 - 2 * np.cos(np.arange(1, n + 1) * np.pi / (n + 1))


@pytest.mark.parametrize("inputs", ["a.npy", "a.dat", "a.npy --b b.npy"])
@pytest.mark.parametrize(("option", "part"), [("--lowest", slice(3)), ("--highest", slice(9, 12))])
def test_one_end_of_the_spectrum(device, inputs, option, part):
    w, a = save_toeplitz(12), matrix("toeplitz", 12)
    np.save("a.npy", a)
    np.save("b.npy", np.eye(12))
    result = record(*inputs.split(), option, "3", "--out", "x.npz", device=device)
    assert_allclose(result["eigenvalues"], w[part], rtol=0, atol=1e-14)
    assert max(result["residual"], result["orthogonality"]) <= 10
    with np.load("x.npz") as saved:
        assert_allclose(a @ saved["v"], saved["v"] * w[part], rtol=0, atol=1e-14)


def test_values_only(device):
    result = record("a.npy", "--values-only", "--out", "x.npz", device=device)
    assert_allclose(result["eigenvalues"], [1, 3])
    assert result["residual"] is result["orthogonality"] is None
    with np.load("x.npz") as saved:
        assert saved.files == ["w"]
    assert summary("a.npy", "--values-only")["residual"].startswith("not measured")


@pytest.mark.parametrize("name", ["a.dat", "a.mtx"])
def test_memory_is_judged_by_what_was_asked(monkeypatch, name):
    w = save_toeplitz(500)
    monkeypatch.setattr(memory, "memory_bytes", lambda: 8 << 20)
    assert "ask for less, with --values-only" in refusal(name)
    assert_allclose(record(name, "--values-only")["eigenvalues"], w, rtol=0, atol=1e-13)
    assert_allclose(record(name, "--lowest", "2")["eigenvalues"], w[:2], rtol=0, atol=1e-13)


@pytest.mark.parametrize("dtype", ["float32", "complex64", "complex128"])
@pytest.mark.parametrize("inputs", ["a.npy", "a.dat", "a.npy --b b.npy"])
def test_a_file_in_another_dtype(inputs, dtype):
    save_toeplitz(2)
    np.save("b.npy", np.eye(2))
    result = record(*inputs.split(), "--dtype", dtype)
    assert result["dtype"] == dtype
    assert_allclose(result["eigenvalues"], [1, 3], rtol=1e-6)


@pytest.mark.parametrize(
    ("a", "cause"),
    [(A * 1e39, "outside the range"), (A * 1e-50, "outside"), ([[0, 1j], [-1j, 0]], "is complex")],
)
def test_a_dtype_that_would_change_the_matrix(a, cause):
    np.save("a.npy", a)
    assert cause in refusal("a.npy", "--dtype", "float32")


def test_the_asymmetry_of_a_computed_matrix_is_reported():
    np.save("a.npy", A + np.array([[0, 2e-10], [0, 0]]))
    result = record("a.npy")
    assert result["asymmetry"] == pytest.approx(1e-10, rel=1e-4, abs=0)
    assert_allclose(result["eigenvalues"], [1 - 1e-10, 3 + 1e-10], rtol=1e-14)
    assert summary("a.npy")["asymmetry"].startswith("1e-10")


@pytest.mark.parametrize("other", [0, np.nan])
@pytest.mark.parametrize("triangle", ["lower", "upper"])
def test_one_triangle(triangle, other):
    a = np.array([[2, other], [1j, 2]])
    np.save("a.npy", a if triangle == "lower" else a.T)
    assert refusal("a.npy").endswith(f"add --triangle {triangle}")
    assert_allclose(record("a.npy", "--triangle", triangle)["eigenvalues"], [1, 3])


def test_a_batch_shows_the_range_of_each_eigenvalue():
    np.save("a.npy", [A, 10 * A])
    lines = summary("a.npy")
    assert (lines["eigenvalue 1"], lines["eigenvalue 2"]) == ("1 to 10", "3 to 30")


def test_a_condition_that_spoils_the_result_is_named(device):
    np.save("b.npy", b := scipy.linalg.hilbert(10))
    np.save("a.npy", operator_in(b[None])[0])
    assert "condition is 1.6e+13, which spoils" in run("a.npy", "--b", "b.npy").stderr
    assert "--rcond 1e-08" in run("a.npy", "--b", "b.npy", "--values-only").stderr

    options = "a.npy", "--b", "b.npy", "--rcond", "1e-4"
    assert run(*options).stderr == ""
    result, (s, q) = record(*options, device=device), np.linalg.eigh(b)
    x = q[:, 6:] / np.sqrt(s[6:])
    assert (result["rank"], result["eigenvalues"][4:]) == (4, [None] * 6)
    assert_allclose(result["eigenvalues"][:4], np.linalg.eigvalsh(x.T @ np.load("a.npy") @ x))
    assert result["condition"] == pytest.approx(s[-1] / s[6])


def test_a_singular_b_gets_the_advice_that_fits():
    np.save("b.npy", np.ones((2, 2)))
    np.save("dependent.npy", 3 * np.ones((2, 2)))
    assert "--rcond 1e-08" in refusal("dependent.npy", "--b", "b.npy")
    assert "--sigma" in (text := refusal("a.npy", "--b", "b.npy")) and "--rcond" not in text
    np.save("b.npy", np.diag([1, -1]))
    assert "--rcond" not in (text := refusal("a.npy", "--b", "b.npy")) and "--sigma" not in text


def test_a_lumped_mass_matrix(device):
    k, m = cantilever(10)
    np.save("k.npy", k)
    np.save("m.npy", m)
    pencil, expected = ("k.npy", "--b", "m.npy"), condensed_spectrum(k, m)
    assert "in place of --rcond, --sigma S" in refusal(*pencil, "--rcond", "1e-8")
    result = record(*pencil, "--sigma", "0", device=device)
    assert (result["rank"], result["eigenvalues"][10:]) == (10, [None] * 10)
    assert_allclose(result["eigenvalues"][:10], expected)
    assert_allclose(record(*pencil, "--sigma=-1", "--highest", "2")["eigenvalues"], expected[-2:])
    assert "sigma must lie below" in refusal(*pencil, "--sigma", "20")
    assert "not both" in refusal(*pencil, "--sigma", "0", "--rcond", "0")
    assert "goes with --b" in refusal("k.npy", "--sigma", "0")


def test_a_slight_inertia_is_not_told_to_be_dropped():
    k, m = cantilever(10, 1e-11)
    np.save("k.npy", k)
    np.save("m.npy", m)
    assert "--rcond" not in run("k.npy", "--b", "m.npy").stderr
    assert "--rcond" not in run("k.npy", "--b", "m.npy", "--values-only").stderr
    np.save("a.npy", np.diag([1.0, 2]))
    np.save("b.npy", np.diag([1, 1e-11]))
    assert run("a.npy", "--b", "b.npy").stderr == ""


@pytest.mark.parametrize("corner", [0, 20])
def test_a_penalty_hides_no_missing_triangle(corner):
    np.save("a.npy", [[2.5e9, 0, corner], [30, 4, 0], [20, 3, 4]])
    assert "add --triangle lower" in refusal("a.npy")
    assert record("a.npy", "--triangle", "lower")["eigenvalues"][0] == pytest.approx(1, rel=1e-5)


def test_the_highest_pairs_end_at_each_rank(device):
    np.save("a.npy", [np.diag([1, 2, 3]), np.diag([1, 2, 0]), np.diag([1, 0, 0])])
    np.save("b.npy", [np.diag([1, 1, 1]), np.diag([1, 1, 0]), np.diag([1, 0, 0])])
    result = record("a.npy", "--b", "b.npy", "--rcond", "0", "--highest", "2", device=device)
    assert result["rank"] == [3, 2, 1]
    assert_allclose(np.array(result["eigenvalues"], float), [[2, 3], [1, 2], [1, np.nan]])


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
def test_a_terminal_shows_progress():
    screen, terminal = os.openpty()
    command = [sys.executable, "-m", "stedc", "solve", "--matrix=toeplitz", "-n256", "--device=cpu"]
    environment = os.environ | {"TERM": "xterm", "PYTHONPATH": str(Path(__file__).parents[2])}
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=terminal, env=environment) as job:
        os.close(terminal)
        shown = b""
        with suppress(OSError):  # Linux's way to say that the other end is closed
            while chunk := os.read(screen, 4096):
                shown += chunk
        os.close(screen)
        assert job.stdout.read().startswith(b"matrix")
    assert b"merging, level 1 of" in shown
