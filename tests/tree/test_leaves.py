import numpy as np

from stedc.records import Torn
from stedc.reference.checks.intermediates import run_stage
from stedc.reference.checks.judges import blocks
from stedc.reference.lapack import dense
from stedc.tree import leaves, ql
from tests.support.checks import assert_sound
from tests.support.tree_inputs import leaf_sizes, real_dtypes, tree


@real_dtypes
@leaf_sizes
def test_leaves_beside_steqr(stages, leaf_size, dtype):
    torn = tree(stages, leaf_size, dtype).torn
    ours, theirs = (
        run_stage(stages.leaves, stages.device, torn, True),
        dense.solve_leaves(torn, True),
    )
    assert_sound(blocks.leaves(torn, *ours), blocks.leaves(torn, *theirs))
    tolerance = 10 * torn.d.shape[1] * np.finfo(dtype).eps
    np.testing.assert_allclose(ours[0].w, theirs[0].w, rtol=0, atol=tolerance)


@real_dtypes
@leaf_sizes
def test_end_rows_need_no_vectors(stages, leaf_size, dtype):
    torn = tree(stages, leaf_size, dtype).torn
    spectrum, nothing = run_stage(stages.leaves, stages.device, torn, False)
    assert nothing is None
    _, v = run_stage(stages.leaves, stages.device, torn, True)
    assert_sound(blocks.leaves(torn, spectrum, v))


def test_running_out_of_sweeps_is_reported(monkeypatch):
    torn = Torn(np.full((2, 3), 0.5), np.array([[0.5, 0.5, 0], [0, 0, 0.5]]), None, None, None)
    monkeypatch.setattr(ql, "SWEEPS_PER_EIGENVALUE", 0)
    assert leaves.solve_leaves(torn, False)[0].converged.tolist() == [0, 1]
