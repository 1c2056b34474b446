"""The assertions that the other tests rest on can fail."""

import numpy as np
import pytest

from tests.support.checks import assert_ratios, assert_sound


@pytest.mark.parametrize("bad", [10.5, np.inf, np.nan])
def test_one_bad_error_fails_wherever_it_stands(bad):
    for errors in [bad, 1], [1, bad]:
        with pytest.raises(AssertionError, match="residual"):
            assert_ratios(residual=np.array(errors))
        with pytest.raises(AssertionError):
            assert_sound(dict(enumerate(errors)))
