import numpy as np
import pytest

from stedc.arrays import move
from stedc.kernels.common.products import gemm_in_runs
from stedc.kernels.tuning.h100 import H100
from tests.support.checks import host


@pytest.mark.parametrize("form", ["NN", "NC"])
@pytest.mark.parametrize(("batch", "terms"), [(1, 100), (1, 512), (1, 403), (2, 403)])
def test_runs_add_up_to_the_product_of_views(launched, form, batch, terms):
    parts = np.random.default_rng(terms).integers(-9, 9, (2, batch, 7, terms + 3))
    x = move(parts[0] + 1j * parts[1], "cuda")
    a, b = x[:, :5, 3:], x[:, 1:, :-3]
    expected = host(a) @ host(b).conj().mT
    if form == "NN":
        b = move(np.ascontiguousarray(host(b).conj().mT), "cuda")
    out = move(np.full((batch, 5, 8), np.nan, complex), "cuda")
    gemm_in_runs(a, b, out[:, :, :6], 100, form, tuning=H100)
    np.testing.assert_array_equal(host(out)[:, :, :6], expected)
    assert np.isnan(host(out)[:, :, 6:]).all()
    assert ("add_parts" in launched) == (batch == 1 and terms > 100)
