"""The tree's products and the back-transformation on the tensor cores, in each of their tiles."""

import numpy as np
import pytest

from stedc.arrays import move, real_dtype
from stedc.drivers import stevd
from stedc.kernels.tridiag.slabs import factor_blocks, reflect_slabs
from stedc.kernels.tuning import forcing
from stedc.kernels.tuning.h100 import H100
from stedc.kernels.tuning.layouts import Tile
from stedc.reference.checks.intermediates import run_stage, tree_intermediates
from stedc.reference.checks.judges import merges
from stedc.reference.ratios import widen
from stedc.stock import stock_stages
from tests.support.checks import (
    DTYPES,
    REAL,
    assert_contract,
    assert_same_bits,
    assert_sound,
    host,
    with_leaves,
)
from tests.support.routes import skip_unless_slabs_fit, tuned
from tests.support.tree_inputs import FAMILIES, tridiagonals

pytestmark = pytest.mark.usefixtures("tiles")
each_merge_tile = pytest.mark.parametrize(
    ("dtype", "tile"),
    [(x, t) for x in REAL for t in H100.merge_tiles[np.dtype(x).itemsize]],
    ids=str,
)
SLAB_TILES = [
    (x, t) for x in DTYPES for t in H100.reflector_tiles[real_dtype(np.dtype(x)).itemsize]
]


def on(tile, *changes, **numbers):
    return tuned(forcing.on_tiles, *changes, merge_tiles=forcing.everywhere({tile: 0}), **numbers)


@each_merge_tile
@pytest.mark.sampled(every=2)
def test_merges_that_deflate_in_every_way(either_order, launched, dtype, tile):
    numpy = with_leaves(stock_stages("cpu"), 12)
    levels = tree_intermediates(*tridiagonals(93, dtype), numpy).levels
    for _, halves, merge, _, _ in levels:
        v = run_stage(on(tile).vectors, "cuda", merge, halves)
        assert_sound(merges.vectors(merge, halves, v))
    assert launched.count("multiply_roots") == 3


@each_merge_tile
@pytest.mark.parametrize("fused", [64, 256], ids=["staged root", "fused root"])
@pytest.mark.parametrize("n", [128, 124, 123], ids=["no padding", "whole vectors", "unaligned"])
@pytest.mark.sampled(every=15)
def test_a_tree_gives_the_vectors_of_whole_products(launched, dtype, tile, fused, n):
    """Down to their signs, wherever the first entry stands above the rounding errors."""
    d, e = tridiagonals(n, dtype)
    fusing = {"few_fused_up_to": fused, "many_fused_up_to": fused}
    w, v, _ = stevd(d, e, stages=on(tile, **fusing))
    assert "multiply_roots" in launched and "update_vectors" not in launched
    t = np.stack([np.diag(x) + np.diag(y, 1) + np.diag(y, -1) for x, y in zip(d, e, strict=True)])
    assert_contract(t, w, v, FAMILIES)
    whole = stevd(d, e, stages=tuned(forcing.in_stages, skipping_from=forcing.ANY, **fusing))
    assert_same_bits(w, whole.w)
    v, expected, tolerance = host(v), host(whole.v), 64 * np.finfo(dtype).eps
    assert (v[:, 0] >= 0).all()
    may_turn = (expected[:, :1] <= tolerance) & ((v * expected).sum(1, keepdims=True) < 0)
    np.testing.assert_allclose(np.where(may_turn, -v, v), expected, rtol=0, atol=tolerance)


@pytest.mark.parametrize(("dtype", "tile"), SLAB_TILES, ids=str)
@pytest.mark.sampled(every=4)
def test_reflectors_on_columns_of_any_size(either_order, dtype, tile):
    """Two blocks of reflectors and two slabs, beside one reflector at a time in float64."""
    skip_unless_slabs_fit(dtype)
    n, columns, rng = Tile.rows(np.dtype(dtype)) + 7, tile.columns + 3, np.random.default_rng(0)

    def normal(*shape):
        x = rng.standard_normal(shape)
        return x + 1j * rng.standard_normal(shape) if np.dtype(dtype).kind == "c" else x

    rows = np.triu(normal(n - 1, n) / np.sqrt(2 * n), 2) + np.eye(n - 1, n, 1)
    rows = rows.astype(dtype)
    tau = (2 / np.linalg.norm(widen(rows), axis=1) ** 2).astype(dtype)
    tau[5] = 0
    z = (normal(n, columns) * np.logspace(-30, 30, columns)).astype(dtype)
    z[n // 2 :, 1], z[:, 2] = 0, 0
    expected = widen(z).copy()
    for row, factor in zip(widen(rows)[::-1], tau[::-1], strict=True):
        expected -= factor * np.outer(row.conj(), row @ expected)

    found = move(z[None], "cuda")
    stored = move(rows[None], "cuda")
    reflect_slabs(stored, factor_blocks(stored, move(tau[None], "cuda")), found, tile)
    errors, sizes = (np.linalg.norm(x, axis=0) for x in (host(found)[0] - expected, expected))
    assert (errors <= np.sqrt(n) * np.finfo(dtype).eps * sizes).all()
