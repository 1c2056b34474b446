import gzip

import numpy as np
import pytest

from stedc.reference import read_stcollection
from tests.support import data


def test_a_file_of_the_collection():
    found = read_stcollection(data.path("tridiagonal/Fann01.dat"))
    for x, expected in zip(found, data.tridiagonal("Fann01"), strict=True):
        np.testing.assert_array_equal(x, expected, strict=True)


def test_a_gzipped_file_with_a_title_and_fortrans_exponents(tmp_path):
    (tmp_path / "t.dat.gz").write_bytes(gzip.compress(b"A title\n2\n1 1.5D0 1.0-101\n2 -2 0\n"))
    d, e = read_stcollection(str(tmp_path / "t.dat.gz"))
    assert (d.tolist(), e.tolist()) == ([1.5, -2], [1e-101])


@pytest.mark.parametrize(
    ("text", "message"),
    [("", "truncated"), ("0\n", "empty"), ("2\n1 1 1\n", "truncated"), ("1\n1 x 0\n", "line 2")],
)
def test_a_damaged_file_is_named(tmp_path, text, message):
    (tmp_path / "t.dat").write_text(text)
    with pytest.raises(ValueError, match=f"t.dat: .*{message}"):
        read_stcollection(tmp_path / "t.dat")
