"""The first and the last stage."""

import numpy as np
import pytest

from stedc.records import Scaled, Solved, Torn
from stedc.reference import matrix
from stedc.reference.checks.intermediates import run_stage
from stedc.reference.checks.judges import bands, dense
from tests.support.checks import DTYPES, assert_same_bits, assert_sound

pytestmark = pytest.mark.parametrize("dtype", DTYPES)


@pytest.mark.parametrize("lower", [True, False])
def test_scale_is_exact_over_the_exponent_range(stages, dtype, lower):
    limits = np.finfo(dtype)
    factors = np.array([0, limits.tiny / 64, limits.tiny, 1, 3, limits.max], limits.dtype)
    a = (matrix("uniform", 35, dtype=dtype).view(limits.dtype) * factors[:, None, None]).view(dtype)
    read = np.tri(35, dtype=bool) if lower else np.tri(35, dtype=bool).T
    scaled = run_stage(stages.scale, stages.device, np.where(read, a, np.nan), lower)
    assert dense.scale(a, scaled) == {"entries": 0, "invariants": 0}


def test_scale_zeroes_what_is_not_finite(stages, dtype):
    a = np.ones((3, 4, 4), dtype)
    a[0, 3, 1], a[2, 2, 2] = np.nan, -np.inf
    scaled = run_stage(stages.scale, stages.device, a, True)
    assert scaled.info.tolist() == [-1, 0, -1]
    assert np.ldexp(scaled.a.real.sum(axis=(1, 2)), scaled.exponent).tolist() == [0, 16, 0]


@pytest.mark.parametrize(("n", "width"), [(1, 1), (35, 1), (35, 6), (3, 6), (35, 35)])
def test_scale_band_is_exact_and_reads_only_the_band(stages, dtype, n, width):
    limits = np.finfo(dtype)
    factors = np.array([0, limits.tiny / 64, limits.tiny, 1, 3, limits.max], limits.dtype)
    entries = matrix("uniform", 35, dtype=dtype)[:n, :width]
    band = (entries.copy().view(limits.dtype) * factors[:, None, None]).view(dtype)
    band[:, np.arange(n)[:, None] + np.arange(width) >= n] = np.nan
    if band.dtype.kind == "c":
        band.imag[:, :, 0] = np.nan
    scaled = run_stage(stages.scale_band, stages.device, band)
    assert bands.scale_band(band, scaled) == {"entries": 0, "invariants": 0}


def test_scale_band_zeroes_what_is_not_finite(stages, dtype):
    band = np.ones((3, 4, 2), dtype)
    band[0, 2, 1], band[2, 3, 0] = np.nan, -np.inf
    scaled = run_stage(stages.scale_band, stages.device, band)
    assert scaled.info.tolist() == [-1, 0, -1]
    assert np.ldexp(scaled.a.real.sum(axis=(1, 2)), scaled.exponent).tolist() == [0, 7, 0]


def finish_inputs(dtype, exponents, info, converged):
    v = matrix("uniform", 5, batch=len(info), dtype=dtype)
    v[:, 0] = abs(v[:, 0])  # oriented already, so `finish` changes no bit
    w, zeros = np.sort(v[:, 0].real), np.zeros(len(info), np.int32)
    scalings = Scaled(v, np.int32(exponents), np.int32(info)), Torn(w, w, zeros + 2, zeros, w[:, 0])
    return Solved(w, v, np.int32(converged)), scalings


def test_finish_undoes_both_scalings(stages, dtype):
    inputs = finish_inputs(dtype, [-100, 0, 100], [0, 0, 0], [1, 1, 1])
    assert_sound(dense.finish(*inputs, run_stage(stages.finish, stages.device, *inputs)))


def test_finish_takes_views_of_a_subset(stages, dtype):
    solved, scalings = finish_inputs(dtype, [0, -2, 0], [-1, 0, -1], [1, 1, 1])

    def finish_two_columns(solved, scalings):
        return stages.finish(solved._replace(w=solved.w[:, 1:3], v=solved.v[:, :4, 1:3]), scalings)

    w, v, info = run_stage(finish_two_columns, stages.device, solved, scalings)
    assert np.isnan(w[info != 0]).all() and np.isnan(v[info != 0]).all()
    assert_same_bits(w[1], solved.w[1, 1:3])
    assert_same_bits(v[1], solved.v[1, :4, 1:3])


def test_finish_reports_the_first_cause(stages, dtype):
    top = np.finfo(dtype).maxexp
    solved, scalings = finish_inputs(dtype, [0, -2, top, top], [-1, 0, 0, 0], [0, 1, 0, 1])
    w, v, info = run_stage(stages.finish, stages.device, solved, scalings)
    assert info.tolist() == [-1, 0, -4, -3]
    assert np.isnan(w[info != 0]).all() and np.isnan(v[info != 0]).all()
    assert_same_bits(w[1], solved.w[1])
    assert_same_bits(v[1], solved.v[1])
