"""The public test matrices pass the readers' checks, and come through exactly."""

import pytest
from numpy.testing import assert_array_equal

from stedc.cli.hermitian import Triangle
from stedc.cli.readers import read
from tests.support import data


@pytest.mark.parametrize("name", data.dense_names())
def test_matrix_market(name):
    problem = read(data.path(f"dense/{name}.mtx"), triangle=Triangle.LOWER)
    assert_array_equal(problem.dense().a, data.dense(name), strict=True)
    assert read(data.path(f"dense/{name}.mtx")).origin.asymmetry < 1e-15


@pytest.mark.parametrize("name", data.tridiagonal_names())
def test_stcollection(name):
    problem = read(data.path(f"tridiagonal/{name}.dat"))
    d, e = data.tridiagonal(name)
    assert_array_equal(problem.d, d, strict=True)
    assert_array_equal(problem.e, e, strict=True)
