from stedc.reference.checks.intermediates import run_stage
from stedc.reference.checks.judges import blocks, merges
from stedc.reference.lapack import dense
from tests.support.checks import assert_sound
from tests.support.tree_inputs import leaf_sizes, real_dtypes, tree


@real_dtypes
@leaf_sizes
def test_vectors_beside_laed1(stages, leaf_size, dtype):
    inputs = tree(stages, leaf_size, dtype)
    for halves, halves_v, merge, spectrum, _ in inputs.levels:
        v = run_stage(stages.vectors, stages.device, merge, halves_v)
        assert_sound(merges.vectors(merge, halves_v, v))
        problem = halves.w, halves_v, blocks.couplings(inputs.torn, halves.w.shape[1])
        theirs = blocks.merge(*problem, *dense.merge(*problem)[:2])
        assert_sound(blocks.merge(*problem, spectrum.w, v), theirs)
