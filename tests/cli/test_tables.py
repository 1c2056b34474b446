"""A table gives the matrix that it shows, or an error that names the cause."""

import gzip

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from stedc.cli.errors import CommandError
from stedc.cli.readers import read
from stedc.cli.readers.layout import Labels

REAL = np.array([[1500.5, -0.25, 0], [-0.25, 2, 1.125], [0, 1.125, 31.25]])
COMPLEX = np.array([[2, 1.5 - 1j, -1j], [1.5 + 1j, 3, 0], [1j, 0, -4]])
WHOLE = np.array([[1, 2, 3], [2, 5, 6], [3, 6, 9]])  # starts like labels, or a tridiagonal file
PLAIN = "1500.5,-0.25,0\n-0.25,2,1.125\n0,1.125,31.25\n"
NAMED = "dof,a,b,c\na,1500.5,-0.25,0\nb,-0.25,2,1.125\nc,0,1.125,31.25\n"


def european(text):
    return text.replace(",", ";").replace(".", ",")


def each_line(form):
    return lambda text: "".join(form.format(line) + "\n" for line in text.splitlines())


WAYS_OF_SAVING = {
    "clean": str,
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "no final line break": str.rstrip,
    "blank lines": lambda text: "\n" + text.replace("\n", "\n \n,,,\n"),
    "tabs": lambda text: text.replace(",", "\t"),
    "blanks": lambda text: each_line("  {} ")(text.replace(",", " \t ")),
    "blank after comma": lambda text: text.replace(",", ", "),
    "quoted": lambda text: each_line('"{}"')(text.replace(",", '","')),
    "decimal commas": european,
    "decimal commas and blanks": lambda text: european(text).replace(";", " "),
    "quoted decimal commas": lambda text: each_line('"{}"')(european(text).replace(";", '","')),
    "sep line": lambda text: "sep=|\n" + text.replace(",", "|"),
    "trailing separators": each_line("{},,"),
    "title": lambda text: "Stiffness; run 3,,,\n\nYear,2024\n" + text + "Source: own work\n",
    "title above blanks": lambda text: "Matrix of order 3\n" + text.replace(",", " "),
    "off the corner": lambda text: "Title\n" + each_line(",,{}")(text),
    "comments": lambda text: "# 1,2,3\n#made by hand\n" + text + "# 4\n",
    "thousands commas": lambda text: text.replace("1500.5", '"1,500.5"'),
    "thousands points": lambda text: european(text).replace("1500", "1.500"),
    "thousands spaces": lambda text: european(text).replace("1500", "1\u202f500"),
    "minus signs": lambda text: text.replace("-", "−"),
    "percent": lambda text: text.replace("1.125", "112.5%"),
    "exponents": lambda text: text.replace("1.125", "1125D-3").replace("31.25", "3.125E+01"),
}
WRITERS = {
    "default": lambda frame: frame.to_csv(),
    "no index": lambda frame: frame.to_csv(index=False),
    "no header": lambda frame: frame.to_csv(header=False),
    "neither": lambda frame: frame.to_csv(index=False, header=False),
    "named corner": lambda frame: frame.to_csv(index_label="id"),
    "no corner": lambda frame: frame.to_csv(index_label=False),
    "tabs": lambda frame: frame.to_csv(sep="\t"),
    "blanks": lambda frame: frame.to_csv(sep=" "),
    "european": lambda frame: frame.to_csv(sep=";", decimal=","),
}


@pytest.fixture
def load(tmp_path):
    def load(content, name="a.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read(tmp_path / name, **options).a

    return load


@pytest.mark.parametrize("way", WAYS_OF_SAVING)
@pytest.mark.parametrize("text", [PLAIN, NAMED], ids=["plain", "named"])
def test_ways_of_saving_give_the_same_matrix(load, text, way):
    assert_array_equal(load(WAYS_OF_SAVING[way](text)), REAL, strict=True)


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize("names", [None, ["Site 1", "INF", "k, total"]], ids=["default", "names"])
def test_pandas(load, writer, names):
    for a in (REAL, COMPLEX, WHOLE, REAL[:2, :2]):
        labels = names and names[: len(a)]
        assert_array_equal(load(WRITERS[writer](pd.DataFrame(a, labels, labels))), a)


@pytest.mark.parametrize("name", ["a.txt", "a.dat", "A.TSV", "a.csv.gz"])
@pytest.mark.parametrize("options", [{}, {"delimiter": ",", "header": "x,y,z", "footer": "3"}])
def test_savetxt(tmp_path, name, options):
    for a in (REAL, COMPLEX, WHOLE, REAL[:1, :1]):
        np.savetxt(tmp_path / name, a, **options)
        assert_array_equal(read(tmp_path / name).a, a)


def test_a_square_table_of_integers_is_not_taken_for_a_tridiagonal_file(load):
    assert_array_equal(load("1 2 3\n2 5 6\n3 6 9\n", "a.dat"), WHOLE)


def test_labels_in_a_legacy_encoding(load):
    text = ",да,но\nно,1,3\nда,2,1\n".encode("cp1251")
    assert_array_equal(load(gzip.compress(text), "a.csv.gz"), [[3, 1], [1, 2]])


@pytest.mark.parametrize(
    "text",
    [
        "year,2020,2021\n2020,2,1\n2021,1,3",
        ",2021,2020\n2020,1,2\n2021,3,1",
        "year,a,b\n2020,2,1\n2021,1,3",
        ",a,b\n0.5,2,1\n0.1,1,3",
        ",2020,2021\na,2,1\nb,1,3",
        "1,2\n2,1\n1,3",
        "#,#1,#2\n#1,2,1\n#2,1,3",
        ",i,j\ni,2,1\nj,1,3",
        ",B,A\na,1,2\nb,3,1",
        ",A,a\na,1,2\nA,3,1",
        ",group,group\n,b,a\n,kN,kN\na,1,2\nb,3,1",
        ",a,b\na,2,\nb,1,3",
        ",a,b\na,2,1\nb,,3",
        "a b\na 2\nb 1 3",
        "2.000E+00\t1\n1\t3",
        "2.000,1.000\n1.000,3.000",
    ],
)
def test_labels_and_triangles(load, text):
    assert_array_equal(load(text), [[2, 1], [1, 3]])


def test_complex_cells_of_a_spreadsheet(load):
    assert_array_equal(load("2;1,5-i;-i\n1,5+i;3;0\ni;0;-4"), COMPLEX)
    assert_array_equal(load(",a,b\na,1,2+3i\nb,,4"), [[1, 2 + 3j], [2 - 3j, 4]])


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("nm,0.5,1.5\n0.5,2,1\n1.5,1,3", "both"),
        ("id,7,8\na,2,1\nb,1,3", "both"),
        ("2020,2021\n2,1\n1,3", "columns"),
        ("2020,2,1\n2021,1,3", "rows"),
        ("2\n1,3", "none"),
        ("Road distances\n2\n1 3", "none"),
        ("a,2\nb,1,3", "rows"),
    ],
)
def test_a_layout_in_doubt_needs_the_option(load, text, labels):
    with pytest.raises(CommandError, match=f"add --labels .*{labels}"):
        load(text)
    assert_array_equal(load(text, labels=Labels(labels)), [[2, 1], [1, 3]])


@pytest.mark.parametrize("value", ["", "nan", "-inf", "n/a", "#DIV/0!", "#N/A", "about 2", "(2)"])
@pytest.mark.parametrize("names", [None, list("abc")])
@pytest.mark.parametrize("labelled", [False, True])
def test_a_bad_cell_is_never_taken_for_a_label(load, value, names, labelled):
    for cell in np.ndindex(3, 3):
        frame = pd.DataFrame(REAL.astype(object), names, names)
        frame.iloc[cell] = frame.iloc[cell[::-1]] = value
        with pytest.raises(CommandError, match=r"empty|not finite|not a (finite )?number"):
            load(frame.to_csv(index=labelled, header=labelled))


@pytest.mark.parametrize("writer", sorted(WRITERS.keys() - {"neither", "no header"}))
@pytest.mark.parametrize("names", [None, list("abc")])
def test_an_empty_row_and_column_do_not_leave_a_smaller_matrix(load, writer, names):
    for k in range(3):
        frame = pd.DataFrame(REAL, names, names, copy=True)
        frame.iloc[k] = frame.iloc[:, k] = np.nan
        with pytest.raises(CommandError):
            load(WRITERS[writer](frame))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1;1,234\n1,234;2", "line 1: '1,234' may have a decimal mark .*--decimal"),
        ("1\t2\n2\t1.234", "line 2: '1.234' may have a decimal mark"),
        ("1;0,5\n0.5;2", "line 2, cell 1: '0.5' has no decimal comma"),
        ("a\n0,125", "not square"),
        ("5,2\nnan,nan,nan\n2,1", "lines 1 and 2 have different numbers of cells"),
        ("1,2\n3,4", "not symmetric"),
        ("1,2,3\n2,5,6\n3,6", "line 3, cell 3 is empty"),
        ("4,2,3\n2,5,6", "not square: lines 1 to 2 hold 2 x 3 numbers"),
        (",a,b,c\na,,,\nb,1,,\nc,2,3,", "line 1 labels more columns than the 2"),
        (",a,b\nb,1\nc,2,3", "need the same labels"),
        (",b,x\na,0,1\nb,1,0", "'b' is row 2, but column 1"),
        (",a,Total\na,1,1\nTotal,1,1", "line 3: 'Total' looks like a row of totals"),
        ("nan,nan,nan\nnan,1,2\nnan,2,1", "'nan', not a finite number"),
        ("year,2020,2021\n2020,1,2", r"not square \(2 x 3\), and starts with 'year'"),
        ("a,b,c\n", "no row of numbers"),
        (PLAIN.encode("utf-16"), "UTF-16.*save it as UTF-8"),
    ],
)
def test_bad_table(load, text, cause):
    with pytest.raises(CommandError, match=cause):
        load(text)
