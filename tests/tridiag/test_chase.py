import numpy as np
import pytest

from stedc.constants import MAX_BANDWIDTH
from stedc.reference import matrix, ratios
from stedc.reference.checks.intermediates import explicit, run_stage
from stedc.reference.checks.judges import bands, dense
from stedc.reference.checks.judges.errors import dense_tridiagonal
from stedc.reference.lapack import bands as lapack_bands
from stedc.scaling.scale import scale_band
from stedc.tridiag.two_stage.band import band_of
from stedc.tridiag.two_stage.chase import chase
from tests.support.checks import DTYPES, assert_same_bits, assert_sound, assert_spectrum, gallery

FAMILIES = ["gaussian", "leaderboard_graded", "toeplitz", "zero"]

pytestmark = pytest.mark.parametrize("dtype", DTYPES)


def scaled_bands(n, b, dtype, names=FAMILIES):
    return scale_band(band_of(gallery(n, dtype, names), b)).a


def assert_chases(ours, device, band):
    layouts, errors = [], []
    for function, place in (ours, device), (lapack_bands.chase, "cpu"):
        d, e, q = run_stage(function, place, band, True)
        found = d, e, explicit(q, place, d)
        layouts.append([(x.shape, x.dtype) for x in found])
        errors.append(bands.chase(band, *found))
    assert layouts[0] == layouts[1]
    assert_sound(*errors)


@pytest.mark.parametrize(("n", "b"), [(1, 0), (2, 1), (6, 0), (7, 1), (4, 9), (23, 5)])
def test_chase_beside_sbtrd(stages, dtype, n, b):
    assert_chases(stages.chase, stages.device, scaled_bands(n, b, dtype))


@pytest.mark.parametrize(("n", "b"), [(70, 32), (135, MAX_BANDWIDTH)])
def test_wide_bands(stages, dtype, n, b):
    assert_chases(stages.chase, stages.device, scaled_bands(n, b, dtype, ["gaussian"]))


@pytest.mark.parametrize("b", [1, 2, 3, 4])
def test_every_way_that_the_last_block_can_end(dtype, b):
    for n in range(1, 3 * b + 3):
        assert_chases(chase, "cpu", scaled_bands(n, b, dtype))


def test_bulges_whose_squares_underflow(stages, dtype):
    band = scaled_bands(14, 3, dtype, ["gaussian"] * 3)
    band[:, :, 2:] *= np.finfo(dtype).tiny ** np.array([0.25, 0.55, 1], "f")[:, None, None]
    assert_chases(stages.chase, stages.device, band)


def test_without_vectors_there_is_no_q(stages, dtype):
    band = scaled_bands(23, 5, dtype)
    d, e, q = run_stage(stages.chase, stages.device, band, False)
    assert q is None
    found = np.linalg.eigvalsh(dense_tridiagonal(d, e)).astype(d.dtype)
    assert_spectrum(found, np.linalg.eigvalsh(ratios.widen(bands.expand(band))))


@pytest.mark.parametrize("columns", [1, 7])
def test_back_transformation_of_a_few_columns(stages, dtype, columns):
    d, _, q = run_stage(stages.chase, stages.device, scaled_bands(23, 5, dtype, FAMILIES[:2]), True)
    z = np.linalg.qr(matrix("gaussian", 23, batch=2))[0][:, :, :columns].astype(d.dtype)
    product = run_stage(q.apply, stages.device, z)
    assert (product.shape, product.dtype) == (z.shape, dtype)
    assert_sound(dense.back_transform(explicit(q, stages.device, d), z, product))


def test_a_matrix_has_the_same_bits_alone_and_in_a_batch(dtype):
    band = scaled_bands(40, 9, dtype)
    together, alone = chase(band), chase(band[:1])
    assert_same_bits(together.d[:1], alone.d)
    assert_same_bits(together.e[:1], alone.e)
