"""A file gives the matrix that it holds, or an error that names the cause."""

import gzip

import numpy as np
import pytest
import scipy.io
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

from stedc.cli.errors import CommandError
from stedc.cli.readers import read

BANNER = "%%MatrixMarket matrix "
MATRIX = np.array([[150.0, -0.25, 0.0], [-0.25, 2.0, 1.0], [0.0, 1.0, 31.25]])
SAMPLES = {
    "coordinate.mtx": BANNER
    + "coordinate real symmetric\n% note\n3 3 5\n"
    + "1 1 1.5e+02\n2 1 -2.5e-01\n2 2 2\n3 2 1.\n3 3 3.125e+01\n",
    "array.mtx": BANNER + "array real symmetric\n3 3\n1.5e+02\n-.25\n0\n2\n1\n3.125e+01\n",
    "tridiagonal.dat": "3\n1 1.5e+02 -2.5e-01\n2 2 1.0\n3 3.125e+01 0\n",
}
WAYS_OF_SAVING = {
    "clean": lambda text: text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "blank lines": lambda text: "\n" + text.replace("\n", "\n \n\n"),
    "padded": lambda text: text.replace("\n", " \n  "),
    "a blank in the banner": lambda text: text.replace("%%", "%% "),
    "tabs": lambda text: text.replace(" ", "\t"),
    "no final line break": str.rstrip,
    "upper case": str.upper,
    "lower case": str.lower,
    "D exponents": lambda text: text.replace("e+", "D+").replace("e-", "d-"),
    "exponents without a letter": lambda text: text.replace("e+", "+0").replace("e-", "-0"),
    "plus signs": lambda text: text.replace("1.5", "+1.5"),
}


@pytest.fixture
def load(tmp_path):
    def load(name, content):
        path = tmp_path / name
        if isinstance(content, np.ndarray):
            np.save(path, content)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read(path).dense().a

    return load


@pytest.mark.parametrize("way", WAYS_OF_SAVING)
@pytest.mark.parametrize("name", SAMPLES)
def test_ways_of_saving_give_the_same_matrix(load, name, way):
    assert_array_equal(load(name, WAYS_OF_SAVING[way](SAMPLES[name])), MATRIX)


@pytest.mark.parametrize("name", SAMPLES)
def test_suffix_in_upper_case(load, name):
    assert_array_equal(load(name.upper(), SAMPLES[name]), MATRIX)


@pytest.mark.parametrize("name", SAMPLES)
def test_gzipped(load, name):
    packed = gzip.compress(SAMPLES[name].replace("\n", "\r\n").encode("utf-8-sig"))
    assert_array_equal(load(f"{name}.GZ", packed), MATRIX)
    for damaged in (packed[:-1], packed[:30], packed[:-8] + bytes(8), SAMPLES[name]):
        with pytest.raises(CommandError, match="gzip file is truncated or damaged"):
            load(f"{name}.gz", damaged)


@pytest.mark.parametrize(
    ("name", "start", "filling", "cause"),
    [
        ("a.mtx", BANNER + "array real general\n900000 900000\n", "0\n", "900000 x 900000 .*GiB"),
        ("a.mtx", BANNER + "array real general\n2 2\n", "0\n", "too big: it runs past 4 MiB"),
        ("a.dat", "900000\n", "1 0 0\n", "900000 x 900000 .*GiB"),
        ("a.csv", "", "0," * 900000 + "\n", "line . has 900000 cells: .*too big.*GiB"),
        ("a.csv", "", "0" * 99 + "\n", "too big: it runs past 4 MiB"),
    ],
    ids=["declared", "undeclared", "tridiagonal", "wide", "long"],
)
def test_gzip_is_not_unpacked_beyond_need(load, name, start, filling, cause):
    text = start + filling * (5_000_000 // len(filling) + 1)
    with pytest.raises(CommandError, match=cause):
        load(f"{name}.gz", gzip.compress(text.encode())[:-8])  # reaching the end would be an error


def test_text_longer_than_its_head(load):
    text = SAMPLES["array.mtx"].replace("\n2\n", "\n2\n%" + "x" * 5_000_000 + "\n")
    assert_array_equal(load("a.mtx", text), MATRIX)


@pytest.mark.parametrize("name", ["a.mm", "a.txt", "a.dat"])
def test_matrix_market_under_another_suffix(load, name):
    assert_array_equal(load(name, SAMPLES["coordinate.mtx"]), MATRIX)


def test_a_title_or_comment_in_a_legacy_encoding(load):
    titled = "Vömel's matrix, n = 3\n\n# 2024\n" + SAMPLES["tridiagonal.dat"]
    assert_array_equal(load("a.dat", titled.encode("cp1252")), MATRIX)
    commented = SAMPLES["coordinate.mtx"].replace("note", "Vömel")
    assert_array_equal(load("a.mtx", commented.encode("cp1252")), MATRIX)


@pytest.mark.parametrize(
    ("name", "advice"),
    [("a.xls", "as CSV"), ("a.ODS", "as CSV"), ("a.zip", "unpack"), ("a.pkl", "unpickled")],
)
def test_other_formats_are_told_what_to_save(load, name, advice):
    with pytest.raises(CommandError, match=advice):
        load(name, b"PK")


@pytest.mark.parametrize("name", SAMPLES)
def test_text_cut_before_its_last_number_is_refused(load, name):
    text = SAMPLES[name]
    for length in range(text.rindex(text.split()[-1]) + 1):
        with pytest.raises(CommandError):
            load(name, text[:length])


@pytest.mark.parametrize("name", SAMPLES)
def test_a_lost_or_repeated_line_is_refused(load, name):
    lines = SAMPLES[name].splitlines(keepends=True)
    with pytest.raises(CommandError, match="truncated"):
        load(name, "".join(lines[:-2] + lines[-1:]))
    with pytest.raises(CommandError, match="too long"):
        load(name, "".join(lines + lines[-1:]))


@pytest.mark.parametrize("name", SAMPLES)
def test_text_that_parsers_would_misread_is_refused(load, name):
    text = SAMPLES[name]
    with pytest.raises(CommandError, match=r"line \d: expected .*1,5e\+02"):
        load(name, text.replace("1.5", "1,5"))
    with pytest.raises(CommandError, match=r"line \d: expected .*e\+02 7"):
        load(name, text.replace("e+02", "e+02 7"))
    with pytest.raises(CommandError, match="not UTF-8"):
        load(name, text.encode("utf-16"))


@pytest.mark.parametrize("value", ["nan", "-Inf", "1e999"])
@pytest.mark.parametrize("name", SAMPLES)
def test_a_non_finite_entry_is_named(load, name, value):
    with pytest.raises(CommandError, match=r"not finite: .*row 3.* is -?(nan|inf)"):
        load(name, SAMPLES[name].replace("3.125e+01", value))


@pytest.mark.parametrize("layout", [np.asarray, scipy.sparse.coo_array])
@pytest.mark.parametrize(
    ("a", "symmetry"),
    [
        (MATRIX, "general"),
        (MATRIX, "symmetric"),
        (MATRIX * 1e-310, "symmetric"),
        (MATRIX.astype(int), "symmetric"),
        (abs(MATRIX).astype(np.uint64), "general"),
        (MATRIX + 0j, "symmetric"),
        (np.array([[1, 2 - 3j], [2 + 3j, 4]]), "general"),
        (np.array([[1, 2 - 3j], [2 + 3j, 4]]), "hermitian"),
        (np.array([[0, -3j], [3j, 0]]), "skew-symmetric"),
        (np.zeros((2, 2)), "general"),
        (np.array([[5.0]]), "symmetric"),
    ],
)
def test_every_kind_of_matrix_market(tmp_path, layout, a, symmetry):
    scipy.io.mmwrite(tmp_path / "a.mtx", layout(a), symmetry=symmetry)
    assert_array_equal(read(tmp_path / "a.mtx").dense().a, a)


@pytest.mark.parametrize(
    ("text", "a"),
    [
        ("coordinate pattern symmetric\n2 2 1\n2 1\n", [[0, 1], [1, 0]]),
        ("coordinate real symmetric\n2 2 1\n1 2 3\n", [[0, 3], [3, 0]]),
        ("coordinate complex hermitian\n2 2 1\n1 2 3 4\n", [[0, 3 + 4j], [3 - 4j, 0]]),
        ("coordinate double hermitian\n2 2 1\n2 1 1D3\n", [[0, 1000], [1000, 0]]),
        ("coordinate pattern general\n2 2 1\n2 2", [[0, 0], [0, 1]]),
        ("coordinate real general\n1 1 1\n% late comment\n1 1 3\n", [[3]]),
        ("coordinate integer general\n1 1 1\n1 1 1.5\n", [[1.5]]),
        ("array integer general\n1 1\n100000000000000000000\n", [[1e20]]),
    ],
)
def test_unusual_matrix_market(load, text, a):
    assert_array_equal(load("a.mtx", BANNER + text), a)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("array real general\n2 3\n", "not square: it is 2 x 3"),
        ("coordinate real general\n0 0 0\n", "empty"),
        ("coordinate real general\n9000000 9000000 1\n1 1 1\n", "9000000 x 9000000 .*too big.*GiB"),
        ("coordinate real general\n2 2 900000000000\n1 1 1\n", "truncated"),
        ("coordinate real general\n2 2\n1 1 1\n", "line 2: expected the size"),
        ("coordinate real general\n%\n\n2 2 2\n1 1 1\n\n3 1 1\n", "Line 7: Row index out of"),
        ("coordinate real general\n2 2 1\n0 0 1\n", "out of bounds"),
        ("coordinate real general\n2 2 1\n2 1 3\n", "column 2 is 0.0, but row 2, column 1 is 3.0"),
        ("coordinate real general\n2 2 2\n2 2 1\n2 2 1\n", "row 2, column 2 .* more than once"),
        ("coordinate real symmetric\n2 2 2\n1 2 1\n2 1 1\n", "only one triangle"),
        ("coordinate real skew-symmetric\n2 2 1\n2 1 1\n", "not symmetric"),
        ("coordinate complex symmetric\n2 2 1\n2 1 1 1\n", "not Hermitian"),
        ("coordinate complex hermitian\n2 2 1\n2 2 1 1\n", "row 2, column 2 .* not real"),
        ("coordinate complex hermitian\n2 2 1\n2 2 1\n", "line 3: .*imaginary part"),
        ("coordinate quaternion general\n", "field is 'quaternion'"),
        ("array pattern general\n1 1\n", "pattern needs coordinates"),
        ("coordinate real\n", "not a Matrix Market banner"),
    ],
)
def test_bad_matrix_market(load, text, cause):
    with pytest.raises(CommandError, match=cause):
        load("a.mtx", BANNER + text)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0\n", "empty"),
        ("9000000\n1 1 1\n", "9000000 x 9000000 .*too big"),
        ("2\n2 5 1\n1 4 0\n", "row 1 is numbered 2"),
        ("2\n1 5 nan\n2 4 0\n", "e in row 1 is nan"),
        ("1 4 1\n2 5 1\n3 6 1\n4 7 0\n", "not square"),
        ("1 4 1\n2 5 1\n3 6 0\n", "not symmetric"),
    ],
)
def test_bad_stcollection(load, text, cause):
    with pytest.raises(CommandError, match=cause):
        load("a.dat", text)


def test_stcollection_row_numbers_may_keep_only_their_first_digit(load):
    rows = "".join(f"{str(i)[0]} {i} 0\n" for i in range(1, 13))
    assert_array_equal(load("a.dat", f"12\n{rows}"), np.diag(range(1, 13)))


def test_stcollection_of_order_one_ignores_its_last_e(load):
    assert_array_equal(load("a.dat", "1\n1 7 nan\n"), [[7]])


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(
    ("stored", "solved"),
    [("f4", "f4"), (">f8", "f8"), ("c8", "c8"), ("f2", "f4"), ("i2", "f8"), ("?", "f8")],
)
def test_npy_batch(load, stored, solved, order):
    batch = np.stack([MATRIX, 2 * MATRIX]).astype(stored, order=order)
    assert_array_equal(load("a.npy", batch), batch.astype(solved), strict=True)


@pytest.mark.parametrize(
    ("a", "cause"),
    [
        (np.array(1.0), "not a square matrix"),
        (np.ones(3), "not a square matrix"),
        (np.ones((0, 3, 3)), "empty"),
        (np.array([["1"]]), "dtype"),
        (np.array([[1.0]], dtype=object), "dtype object"),
        (np.stack([MATRIX * 1e30, np.triu(MATRIX)]), r"matrix \[1\] of the batch is not symmetric"),
        (np.array([[0, 1.7e308], [-1.7e308, 0]]), "not symmetric"),
        (np.array([[0, 1e-320], [0, 0]]), "not symmetric"),
        (np.array([[1, np.nan], [0, 1]]), "row 1, column 2 is nan"),
    ],
)
def test_bad_npy(load, a, cause):
    with pytest.raises(CommandError, match=cause):
        load("a.npy", a)


def test_npy_of_the_wrong_length(load, tmp_path):
    load("a.npy", MATRIX)
    whole = (tmp_path / "a.npy").read_bytes()
    for length in range(1, len(whole)):
        with pytest.raises(CommandError, match="truncated"):
            load("a.npy", whole[:length])
    with pytest.raises(CommandError, match="goes on after its array"):
        load("a.npy", whole + whole)


def test_npy_that_declares_too_much(tmp_path):
    header = {"descr": "<f4", "fortran_order": False, "shape": (10**12, 8, 8)}
    with (tmp_path / "a.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(file, header)
    with pytest.raises(CommandError, match="1000000000000 x 8 x 8 matrix is too big"):
        read(tmp_path / "a.npy")


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex64, np.complex128])
def test_hermitian_to_half_the_digits_gives_the_hermitian_part(load, dtype):
    x, y = np.random.default_rng(0).standard_normal((2, 60, 60))
    q = np.linalg.qr(x + 1j * y if np.dtype(dtype).kind == "c" else x).Q.astype(dtype)
    product = (q * np.linspace(-1, 1, 60).astype(dtype)) @ q.conj().T
    rows = np.maximum(abs(product.real), abs(product.imag)).max(axis=1)
    accepted = np.sqrt(np.finfo(dtype).eps * rows[0] * rows[1])
    product[0, 1] += 0.9 * accepted
    a = load("a.npy", product)
    assert_array_equal(a, a.conj().T)
    assert_allclose(a, (product + product.conj().T) / 2, rtol=0, atol=np.finfo(dtype).eps / 4)

    product[0, 1] += 0.2 * accepted
    with pytest.raises(CommandError, match=r"row 1, column 2 .* add --triangle lower or upper"):
        load("a.npy", product)


@pytest.mark.parametrize("name", ["a.covmat", "a"])
def test_text_with_an_unknown_suffix_is_a_table(load, name):
    assert_array_equal(load(name, "# H0 ns\n 2 1\n 1 3\n"), [[2, 1], [1, 3]])
    with pytest.raises(CommandError, match="zero bytes"):
        load(name, b"\0\1\2")


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("n", [2, 4])
@pytest.mark.parametrize("line", ["{} {} {}\n", "{:.18e},{:.18e},{}\n"])
def test_a_list_of_entries_gets_advice(load, line, n, first):
    rows = [line.format(i + first, j + first, 0.5 + i) for i in range(n) for j in range(i + 1)]
    with pytest.raises(CommandError, match=r"'i j value'.*%%MatrixMarket matrix coordinate"):
        load("a.txt", "".join(rows))
