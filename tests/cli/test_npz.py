"""Archives from `numpy.savez` and `scipy.sparse.save_npz`."""

import pickle
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal

from stedc.cli.errors import CommandError
from stedc.cli.readers import read

A = np.array([[2, 1j, 0], [-1j, 3, 1], [0, 1, 4]], np.complex64)
CSR = {"format": b"csr", "shape": (2, 2), "data": [5], "indices": [0], "indptr": [0, 1, 1]}
PATH = Path("a.npz")


pytestmark = pytest.mark.usefixtures("folder")


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("a", [A, A.astype(">c8", order="F")])
def test_one_array(save, a):
    save(PATH, a)
    assert_array_equal(read(PATH).a, A, strict=True)


def test_several_arrays():
    np.savez(PATH, K=A, M=2 * A, notes=np.array([{}]))
    assert_array_equal(read(Path("a.npz:M")).a, 2 * A)
    for name in ("a.npz", "a.npz:B"):
        with pytest.raises(CommandError, match=r"holds K, M, notes: .* a\.npz:K"):
            read(Path(name))


@pytest.mark.parametrize("kind", ["csr_array", "csc_matrix", "coo_array", "bsr_array", "dia_array"])
def test_sparse(kind):
    scipy.sparse.save_npz(PATH, getattr(scipy.sparse, kind)(A))
    assert_array_equal(read(PATH).a, A, strict=True)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"shape": (9000000, 9000000)}, "9000000 x 9000000 matrix is too big"),
        ({"shape": (2, 3)}, "not square"),
        ({"indices": [10**9]}, "not a sound file .*indices"),
        ({"format": b"lil"}, "lil"),
    ],
)
def test_bad_sparse(change, cause):
    np.savez(PATH, **CSR | change)
    with pytest.raises(CommandError, match=cause):
        read(PATH)


@pytest.mark.parametrize("others", [[], ["format", "shape", "indices", "indptr"]])
def test_a_member_that_declares_too_much(others):
    np.savez(PATH, **{name: CSR[name] for name in others})
    header = {"descr": "<f8", "fortran_order": False, "shape": (9000000, 9000000)}
    with ZipFile(PATH, "a") as archive, archive.open("data.npy", "w") as file:
        np.lib.format.write_array_header_1_0(file, header)
    with pytest.raises(CommandError, match=r"9000000.*9000000.* is too big.*GiB"):
        read(PATH)


@pytest.mark.parametrize(
    "arrays", [{"a": A.astype(object)}, CSR | {"indices": np.array([0], object)}]
)
def test_nothing_is_unpickled(arrays, monkeypatch):
    np.savez(PATH, **arrays)
    monkeypatch.setattr(pickle, "load", lambda *_, **__: pytest.fail("unpickled"))
    with pytest.raises(CommandError, match="pickle"):
        read(PATH)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_damage_never_changes_the_matrix(save):
    save(PATH, A)
    whole, refused = PATH.read_bytes(), 0
    for k in range(1, len(whole), 3):
        PATH.write_bytes(whole[:k])
        with pytest.raises(CommandError, match="truncated"):
            read(PATH)
        PATH.write_bytes(whole[:k] + bytes([whole[k] ^ 0x41]) + whole[k + 1 :])
        try:
            assert_array_equal(read(PATH).a, A)
        except CommandError:
            refused += 1
    assert refused > 30
