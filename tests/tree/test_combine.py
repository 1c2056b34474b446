import numpy as np

from stedc.reference.checks.intermediates import run_stage
from stedc.reference.checks.judges import blocks, merges
from stedc.reference.lapack import dense
from tests.support.checks import assert_sound
from tests.support.tree_inputs import leaf_sizes, real_dtypes, tree


@real_dtypes
@leaf_sizes
def test_merged_spectrum_beside_laed1(stages, leaf_size, dtype):
    inputs = tree(stages, leaf_size, dtype)
    for halves, halves_v, merge, _, _ in inputs.levels:
        known = merge.deflation, merge.roots, merge.weights
        spectrum, columns = run_stage(stages.combine, stages.device, halves, *known)
        assert_sound(merges.combine(*known, spectrum, columns))
        assert spectrum.converged.all()
        coupling, tilt = blocks.tears(inputs.torn, halves.w.shape[1])
        w, even = dense.merge(halves.w, halves_v, coupling).w, tilt == 1
        assert even.any()
        np.testing.assert_allclose(
            spectrum.w[even], w[even], rtol=0, atol=10 * w.shape[1] * np.finfo(dtype).eps
        )


def test_a_failure_travels_up_its_own_branch(stages):
    halves, _, merge, _, _ = tree(stages, 4, "float64").levels[0]
    converged, iterations = halves.converged.copy(), merge.roots.iterations.copy()
    converged[3], iterations[5, 0] = 0, -1
    halves, roots = (
        halves._replace(converged=converged),
        merge.roots._replace(iterations=iterations),
    )
    spectrum, _ = run_stage(
        stages.combine, stages.device, halves, merge.deflation, roots, merge.weights
    )
    assert np.flatnonzero(spectrum.converged == 0).tolist() == [1, 5]
