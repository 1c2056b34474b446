import numpy as np

from stedc.reference.checks.intermediates import run_stage
from stedc.reference.checks.judges import merges
from stedc.reference.lapack import dense
from tests.support.checks import assert_sound
from tests.support.tree_inputs import leaf_sizes, real_dtypes, tree


@real_dtypes
@leaf_sizes
def test_order_is_lamrgs_even_in_ties(stages, leaf_size, dtype):
    inputs = tree(stages, leaf_size, dtype)
    for level in inputs.levels:
        update = run_stage(stages.order, stages.device, level.halves, inputs.torn)
        assert_sound(merges.order(level.halves, inputs.torn, update))
        np.testing.assert_array_equal(update.source, dense.merge_order(level.halves.w))
