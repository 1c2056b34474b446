"""`stedc solve` on a matrix whose spectrum the gallery knows."""

import numpy as np
import pytest

from stedc.cli.planted import PlantedError
from stedc.reference import spectrum
from tests.support.command import record, summary

pytestmark = pytest.mark.usefixtures("folder")


@pytest.mark.parametrize(
    ("options", "columns"),
    [((), slice(None)), (("--highest", "3", "--values-only"), slice(-3, None))],
)
def test_the_errors_are_those_of_the_printed_eigenvalues(options, columns):
    given = "--matrix", "planted_geometric:smallest=1e-5", "-n", "30", "--seed", "4", *options
    found, exact = record(*given), spectrum("planted_geometric", 30, seed=4, smallest=1e-5)[columns]
    errors = abs(found["eigenvalues"] - exact)
    expected = errors.max(), errors.max() * 2.0**52, abs(errors / exact).max()
    assert tuple(found["planted_error"].values()) == expected and 0 < expected[1] < 30
    lines = summary(*given)
    assert lines["absolute error"].startswith(f"{expected[0]:.2g} ")
    assert lines["relative error"] == f"{expected[2]:.2g}"


def test_an_answer_of_zeros_shows():
    w = np.append(np.zeros(99), 1)
    assert PlantedError.of(w, spectrum("eig7", 100))[1:] == (99, 1)


def test_a_zero_has_no_relative_error():
    assert record("--matrix", "clement", "-n", "5")["planted_error"]["relative"] < 1e-14
    found = record("--matrix", "zero", "-n", "5")["planted_error"]
    assert found == {"absolute": 0, "in_eps": 0, "relative": None}


def test_other_problems_have_no_planted_error():
    for given in (
        ("a.npy",),
        ("--matrix", "gaussian", "-n", "2"),
        ("--matrix", "eig7", "-n", "2", "--b", "a.npy"),
    ):
        assert record(*given)["planted_error"] is None
        assert "absolute error" not in summary(*given)
