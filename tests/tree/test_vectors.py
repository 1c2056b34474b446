import numpy as np

from stedc.reference.checks.intermediates import run_stage
from stedc.reference.checks.judges import blocks, merges
from stedc.reference.lapack import dense
from stedc.stock import stock_stages
from stedc.tree import vectors
from tests.support.checks import assert_sound
from tests.support.tree_inputs import leaf_sizes, real_dtypes, tree


@real_dtypes
@leaf_sizes
def test_vectors_beside_laed1(stages, leaf_size, dtype):
    inputs = tree(stages, leaf_size, dtype)
    for halves, halves_v, merge, spectrum, _ in inputs.levels:
        v = run_stage(stages.vectors, stages.device, merge, halves_v)
        assert_sound(merges.vectors(merge, halves_v, v))
        torn = inputs.torn
        merged = dense.merge(halves.w, halves_v, blocks.tears(torn, halves.w.shape[1])[0])
        even = torn._replace(tilt=np.ones_like(torn.tilt))
        theirs = blocks.local(halves, halves_v, even, *merged[:2])
        assert_sound(blocks.local(halves, halves_v, torn, spectrum.w, v), theirs)
        assert_sound(blocks.cumulative(torn, spectrum.w, v))


@real_dtypes
def test_skipping_what_has_deflated_changes_only_the_rounding(monkeypatch, dtype):
    for _, halves, merge, _, whole in tree(stock_stages("cpu"), 4, dtype).levels:
        monkeypatch.setattr(vectors, "SKIPPING_FROM", 0)
        skipping = vectors.merge_vectors(merge, halves)
        np.testing.assert_allclose(skipping, whole, rtol=0, atol=8 * np.finfo(dtype).eps)


@real_dtypes
def test_only_the_roots_get_columns_of_u(monkeypatch, dtype):
    _, halves, merge, _, _ = tree(stock_stages("cpu"), 4, dtype).levels[-1]
    formed, form = [], vectors.update_vectors
    monkeypatch.setattr(vectors, "SKIPPING_FROM", 0)
    monkeypatch.setattr(vectors, "update_vectors", lambda *x: formed.append(u := form(*x)) or u)
    vectors.merge_vectors(merge, halves)
    assert [u.shape[2] for u in formed] == merge.deflation.equation.count.tolist()
