"""HDF5, MATLAB and Excel files, as their own libraries save them."""

import sys
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import pytest
import scipy.io
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

from stedc.cli import memory
from stedc.cli.errors import CommandError
from stedc.cli.readers import read
from tests.support.command import record, refusal

h5py, openpyxl, pandas = map(pytest.importorskip, ["h5py", "openpyxl", "pandas"])
pytestmark = pytest.mark.usefixtures("folder")

REAL = np.array([[4, 0.25, -1], [0.25, 2, 0], [-1, 0, 1.5]])
COMPLEX = REAL + 1j * np.array([[0, 1, 2], [-1, 0, 3], [-2, -3, 0]])


def load(name):
    return read(Path(name)).dense().a


@pytest.mark.parametrize("name", ["a.h5", "a.HDF5", "a.chk"])
@pytest.mark.parametrize("a", [np.float32(REAL), np.stack([COMPLEX, -COMPLEX])])
def test_hdf5(name, a):
    with h5py.File(name, "w") as file:
        file.create_dataset("scf/fock", data=a, compression="gzip")
    for member in "", ":scf/fock", ":/scf/fock":
        assert_array_equal(load(name + member), a, strict=True)


@pytest.mark.parametrize(
    ("member", "cause"),
    [
        ("", "the file holds empty, fock, huge, title: choose one dataset"),
        (":Fock", "choose one dataset"),
        (":title", "does not hold numbers"),
        (":empty", "nothing was written"),
        (":huge", "9000000 x 9000000 matrix is too big"),
    ],
)
def test_bad_hdf5(member, cause):
    with h5py.File("a.h5", "w") as file:
        file["fock"], file["title"] = REAL, "water"
        file.create_dataset("empty", (3, 3), float)
        file.create_dataset("huge", (9_000_000,) * 2, float, chunks=(8, 8))
    assert cause in refusal("a.h5" + member)


def test_a_checkpoint_of_pyscf():
    pyscf = pytest.importorskip("pyscf")
    water = pyscf.M(atom="O 0 0 0; H 0 0.757 0.587; H 0 -0.757 0.587", basis="6-31g", verbose=0)
    field = water.RHF().run(chkfile="water.chk", conv_tol=1e-12)
    pyscf.lib.chkfile.dump("water.chk", "last", {"f": field.get_fock(), "s": field.get_ovlp()})
    result = record("water.chk:last/f", "--b", "water.chk:last/s")
    assert_allclose(result["eigenvalues"], field.mo_energy, rtol=0, atol=1e-6)


@pytest.mark.parametrize("options", [{}, {"do_compression": True}, {"format": "4"}])
@pytest.mark.parametrize("layout", [np.asarray, scipy.sparse.csc_array])
@pytest.mark.parametrize("a", [REAL, COMPLEX, np.eye(3)])
def test_matlab(a, layout, options):
    scipy.io.savemat("a.mat", {"title": "beam", "K": layout(a)}, **options)
    assert_array_equal(load("a.mat:K"), a, strict=True)
    assert "holds K, title: choose one variable, as in a.mat:K" in refusal("a.mat")
    assert "title is a char" in refusal("a.mat:title")


def test_matlab_pages_are_a_batch():
    batch = np.stack([COMPLEX, 2 * COMPLEX])
    scipy.io.savemat("a.mat", {"pages": batch.transpose(1, 2, 0), "numpy": batch})
    assert_array_equal(load("a.mat:pages"), batch)
    assert_array_equal(load("a.mat:numpy"), batch)


def test_matlab_7_3_stores_its_axes_in_reverse():
    entries = np.rec.fromarrays([COMPLEX.T.real, COMPLEX.T.imag], names="real,imag")
    with h5py.File("a.mat", "w", userblock_size=512) as file:
        file.create_dataset("H", data=entries).attrs["MATLAB_class"] = np.bytes_("double")
    with Path("a.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    assert_array_equal(load("a.mat"), COMPLEX)


@pytest.mark.parametrize(
    "options",
    [{}, {"index": False}, {"header": False, "index": False}, {"startrow": 3, "startcol": 2}],
)
def test_a_sheet_from_pandas(options):
    labels = ["größe", "x y", "z"]
    pandas.DataFrame(REAL, labels, labels).to_excel("a.xlsx", **options)
    problem = read(Path("a.xlsx"))
    assert_array_equal(problem.a, REAL)
    assert problem.origin.labels == (() if "header" in options else tuple(labels))


def save_sheets(**sheets):
    book = openpyxl.Workbook()  # with an empty first sheet
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save("a.xlsx")


def test_a_sheet_as_people_type_it():
    triangle = [[None, "a", "b", "c"], ["a", 4], ["b", " 0,25", 2], ["c", -1, 0, 1.5]]
    save_sheets(Corr=[["Correlations"], [], *triangle, [], ["Source: survey"]])
    assert_array_equal(load("a.xlsx"), REAL)


def test_one_of_several_sheets():
    save_sheets(K=REAL.tolist(), M=[[2, "#DIV/0!"], [0, 2]])
    assert_array_equal(load("a.xlsx:K"), REAL)
    assert "holds K, M: choose one filled sheet" in refusal("a.xlsx")
    assert "#DIV/0!" in refusal("a.xlsx:M")


def test_a_workbook_is_not_unpacked_beyond_need():
    save_sheets(K=REAL.tolist())
    with ZipFile("a.xlsx", "a", ZIP_DEFLATED) as archive:
        archive.writestr("xl/more.xml", bytes(30 << 20))
    assert "unpacks to 30 MiB" in refusal("a.xlsx")


@pytest.fixture(params=["a.h5", "a.mat", "a.xlsx"])
def saved(request):
    a = np.kron(np.eye(10), REAL)
    with h5py.File("a.h5", "w") as file:
        file["a"] = a
    scipy.io.savemat("a.mat", {"a": a}, do_compression=True)
    save_sheets(a=a.tolist())
    return Path(request.param)


def test_a_cut_file_is_refused(saved):
    whole = saved.read_bytes()
    for length in range(1, len(whole), len(whole) // 40):
        saved.write_bytes(whole[:length])
        with pytest.raises(CommandError):
            read(saved)


def test_the_limit_on_size_holds(saved, monkeypatch):
    monkeypatch.setattr(memory, "memory_bytes", lambda: 50_000)
    assert "30 x 30 matrix is too big" in refusal(saved.name)


@pytest.mark.parametrize(
    ("name", "module", "extra"), [("a.h5", "h5py", "hdf5"), ("a.xlsx", "openpyxl", "excel")]
)
def test_a_missing_library_names_its_extra(monkeypatch, name, module, extra):
    Path(name).write_bytes(b"?")
    monkeypatch.setitem(sys.modules, module, None)
    assert f"extra `{extra}`" in refusal(name)


def virtual(file, rows=2):
    """A 2 x 2 dataset, whose first rows come from that file's."""
    layout = h5py.VirtualLayout((2, 2), "f8")
    layout[:rows] = h5py.VirtualSource(file, "a", (2, 2))[:rows]
    with h5py.File("virtual.h5", "w") as opened:
        opened.create_virtual_dataset("a", layout)
    return "virtual.h5"


def test_a_virtual_dataset_is_read_only_if_all_of_it_is_there():
    assert "its source source.h5:a is missing" in refusal(virtual("source.h5"))
    with h5py.File("source.h5", "w") as opened:
        opened["a"] = np.diag([1.0, 2])
    assert record(virtual("source.h5"))["eigenvalues"] == [1, 2]
    assert "entry (2, 1) has no source" in refusal(virtual("source.h5", rows=1))
    with h5py.File("source.h5", "w") as opened:
        opened.create_dataset("a", (2, 2), "f8", chunks=(1, 2))[0] = 1, 0
    assert "partly unwritten" in refusal(virtual("source.h5"))


def test_a_chunked_dataset_that_is_partly_unwritten():
    with h5py.File("a.h5", "w") as opened:
        opened.create_dataset("a", (5, 5), "f8", chunks=(2, 2))[:2, :2] = np.eye(2)
    assert "only 1 of its 9 chunks" in refusal("a.h5")
    with h5py.File("a.h5", "r+") as opened:
        opened["a"][...] = np.eye(5)
    assert record("a.h5")["eigenvalues"] == [1] * 5


def test_formulas_without_saved_values_do_not_shrink_the_matrix():
    book = openpyxl.Workbook()
    for row in [2, 1, "=A1-2"], [1, 2, "=B1"], ["=C1", "=C2", "=A1"]:
        book.active.append(row)
    book.save("a.xlsx")
    assert "cell C1 is a formula without a saved value" in refusal("a.xlsx")
