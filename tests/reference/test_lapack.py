import ctypes
from dataclasses import replace

import numpy as np
import pytest

from stedc import syevd
from stedc.drivers import sbevd
from stedc.records import RankOne, Secular
from stedc.reference import NAMES, matrix
from stedc.reference.checks.judges import bands, merges
from stedc.reference.lapack import bands as lapack_bands
from stedc.reference.lapack import deflation, dense, fortran
from stedc.reference.lapack.fortran import call
from stedc.stock import stock_stages
from tests.support.checks import DTYPES, REAL, assert_contract, assert_sound, gallery

SWAPS = {
    "tridiagonalize": dense.tridiagonalize,
    "leaves": dense.solve_leaves,
    "secular": dense.solve_secular,
}


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("stage", SWAPS)
@pytest.mark.parametrize("n", [1, 2, 27])
def test_a_lapack_stage_fits_the_pipeline(stage, dtype, n):
    a, stages = gallery(n, dtype), replace(stock_stages("cpu"), **{stage: SWAPS[stage]})
    w, v, _ = syevd(a, stages=stages)
    assert_contract(a, w, v, NAMES)


@pytest.mark.parametrize("dtype", DTYPES)
def test_sbtrd_fits_the_pipeline(dtype):
    band = lapack_bands.reduce_to_band(gallery(27, dtype, ["gaussian", "eig7"]), 4).band
    w, v, _ = sbevd(band.mT, stages=replace(stock_stages("cpu"), chase=lapack_bands.chase))
    assert_contract(bands.expand(band), w, v)


@pytest.mark.parametrize("dtype", DTYPES)
def test_lapack_works_in_the_precision_of_its_input(dtype):
    a = matrix("gaussian", 40, batch=2, dtype=dtype)
    w, v, converged = dense.solve_dense(a)
    assert (w.dtype, v.dtype, converged.tolist()) == (a.real.dtype, a.dtype, [1, 1])
    assert_contract(a, w, v)


@pytest.mark.parametrize("dtype", REAL)
def test_offsets_of_one_and_two_roots_keep_their_digits(dtype):
    poles, z = [[0.5, 0.5 + 2.0**-20]] * 4, [[0.6, 0], [0.6, 0.8], [1e-5, 0.9], [0.9, 1e-5]]
    fields = (np.array(x, dtype) for x in (poles, z, [1e-6, 1, 1e-3, 1e-8]))
    equation = Secular(*fields, np.array([1, 2, 2, 2], np.int32))
    assert_sound(merges.secular(equation, dense.solve_secular(equation)))


@pytest.mark.parametrize("n", [2, 3, 5, 33])
def test_laed2_gets_every_pole_of_an_even_or_odd_merge(n):
    assert len(dense.sorted_halves(n)) == n  # laed2 would read past a shorter one
    poles, z = np.linspace(0, 1, n)[None], np.full((1, n), n**-0.5)
    update = RankOne(poles, z, np.ones(1), np.zeros((1, 2, n)), None)
    assert deflation.deflate(update).equation.count.tolist() == [n]


def test_a_wrong_argument_count_never_reaches_fortran():
    with pytest.raises(ValueError, match="lamrg takes 6"):
        call("lamrg", np.dtype("d"), 1, 1)


@pytest.mark.parametrize("integer", [ctypes.c_int32, ctypes.c_int64])
def test_lapack_may_have_integers_of_either_width(monkeypatch, integer):
    def ilaver(*parts):
        for address in parts:
            integer.from_address(address).value = 3

    def count_down(n, out, info):
        count = integer.from_address(n).value
        (integer * count).from_address(out)[:] = range(count, 0, -1)
        integer.from_address(info).value = -2

    routines = {"ilaver": (ilaver, 3), "dcount": (count_down, 3)}
    monkeypatch.setattr(fortran, "_routine", routines.get)
    monkeypatch.setattr(fortran, "_integer", fortran._integer.__wrapped__)
    for out in np.zeros(4, np.int32), np.zeros(4, np.int64):
        assert call("count", np.dtype("d"), 3, out) == -2
        assert out.tolist() == [3, 2, 1, 0]
