from stedc.drivers import stevd
from stedc.reference.checks.judges import dense
from stedc.reference.checks.judges.errors import dense_tridiagonal
from stedc.reference.lapack import dense as lapack
from tests.support.checks import assert_sound, with_leaves
from tests.support.tree_inputs import N, leaf_sizes, real_dtypes, tridiagonals


@real_dtypes
@leaf_sizes
def test_the_tree_beside_stedc(stages, request, leaf_size, dtype):
    launched = request.getfixturevalue("launched") if stages.device == "cuda" else None
    d, e = tridiagonals(N, dtype)
    ours, theirs = stevd(d, e, stages=with_leaves(stages, leaf_size)), lapack.solve_tree(d, e)
    t = dense_tridiagonal(d, e)
    assert_sound(dense.eigenpairs(t, ours.w, ours.v), dense.eigenpairs(t, theirs.w, theirs.v))
    if launched is not None:
        assert ("solve_secular" if leaf_size else "merge_in_block") in launched
