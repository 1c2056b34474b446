import numpy as np

from stedc.reference.checks.intermediates import run_stage
from stedc.reference.checks.judges import merges
from stedc.reference.lapack import dense
from tests.support.checks import assert_sound
from tests.support.tree_inputs import leaf_sizes, live, real_dtypes, tree


@real_dtypes
@leaf_sizes
def test_laed4s_roots_give_z_back(stages, leaf_size, dtype):
    for level in tree(stages, leaf_size, dtype).levels:
        equation = level.merge.deflation.equation
        roots, used = dense.solve_secular(equation), live(equation)
        weights = run_stage(stages.weights, stages.device, equation, roots)
        assert_sound(merges.weights(equation, roots, weights))
        tolerance = 10 * used.shape[1] * np.finfo(dtype).eps
        np.testing.assert_allclose(weights[used], equation.z[used], rtol=0, atol=tolerance)


@real_dtypes
def test_inaccurate_roots_still_give_orthogonal_vectors(stages, dtype):
    merge = tree(stages, 4, dtype).levels[-1].merge
    equation, roots = (
        merge.deflation.equation,
        merge.roots._replace(offset=merge.roots.offset * 0.9),
    )
    assert merges.weights(equation, roots, equation.z)["orthogonality"] > 1000
    weights = run_stage(stages.weights, stages.device, equation, roots)
    assert_sound(merges.weights(equation, roots, weights))
