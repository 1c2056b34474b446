"""The reduction to bidiagonal form in one stage: the twin, each team, and their chains."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from stedc.arrays import move, real_dtype
from stedc.gpu import runtime
from stedc.kernels.tridiag.one_stage import bidiagonal
from stedc.kernels.tuning import chains, forcing, routes
from stedc.kernels.tuning.h100 import H100
from stedc.kernels.tuning.layouts import BidiagonalTeam
from stedc.tridiag.one_stage import bidiagonal as twin
from tests.support.cards import CARDS
from tests.support.checks import DTYPES, assert_same_bits, assert_svd, host, is_stand_in

TEAMS = [(x, team) for x in DTYPES for team in H100.bidiagonal_teams[np.dtype(x).itemsize]]
# The stand-in is slow, so these small teams take the branches of the large ones.
SMALL_TEAMS = [
    ("float32", BidiagonalTeam(4, 8, 16, 7)),  # a thread finishes two rows and two columns
    ("complex64", BidiagonalTeam(4, 8, 3, 5)),  # four blocks, with more rows than the matrix has
    ("float64", BidiagonalTeam(1, 64, 4, 1)),  # a row spans two warps
    ("complex128", BidiagonalTeam(1, 32, 1, 1)),  # several lanes add up the blocks' sums
]


def hard_matrices(n, dtype):
    """Their labels, and the batch."""
    random = np.random.default_rng(n)
    x = random.uniform(-1, 1, (n, n, 2)) @ [1, 1j]
    x = x if np.dtype(dtype).kind == "c" else x.real
    falling = np.logspace(0, -40 if real_dtype(np.dtype(dtype)).itemsize == 4 else -310, n)
    named = {
        "uniform": x,
        "falling rows": falling[:, None] * x,
        "rising columns": x * falling[::-1],
        "rank one": x[:, :1] * x[0] / 2,
        "as after a QR factorisation": 1024 * np.triu(x),
        "zero": 0 * x,
    }
    return list(named), np.stack(list(named.values())).astype(dtype)


def assert_reduces(a, found, labels):
    """With LAPACK's SVD of B in double precision, the reduction gives an SVD of a."""
    (d, e, q, p), n = found, a.shape[-1]
    b = np.stack([np.diag(x) + np.diag(y, 1) for x, y in zip(host(d), host(e), strict=True)])
    u, s, vh = (x.astype(b.dtype) for x in np.linalg.svd(b.astype(float)))
    device = "cpu" if isinstance(q, twin.Reflectors) else "cuda"
    u, v = (host(x.apply(move(z.copy(), device))) for x, z in ((q, u), (p, vh.mT)))
    assert b.shape == (len(a), n, n) and b.dtype == real_dtype(a.dtype)
    assert_svd(a, u, s, v.mT.conj(), labels, signs=False)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("n", [1, 2, 70])
def test_twin(n, dtype):
    labels, a = hard_matrices(n, dtype)
    assert_reduces(a, twin.bidiagonalize(a.copy()), labels)


@pytest.mark.parametrize(("n", "dtype"), [(1, "complex64"), (2, "complex64"), (37, "float64")])
def test_kernels_find_the_entries_of_the_twin(cuda, n, dtype):
    a = hard_matrices(n, dtype)[1][:1]
    found = bidiagonal.bidiagonalize(move(a.copy(), "cuda"), False, H100)
    for ours, expected in zip(found[:2], twin.bidiagonalize(a.copy())[:2], strict=True):
        np.testing.assert_allclose(host(ours), expected, atol=np.sqrt(np.finfo(dtype).eps))


def check_team(launched, monkeypatch, dtype, team, n, ways):
    """The team runs on past its first columns, then hands over through memory to itself."""
    labels, a = hard_matrices(n, dtype)
    few = (is_stand_in("cuda") and team.blocks > 3) or n > 600
    labels, a = (labels[:1], a[:1]) if few else (labels, a)
    for clustered in ways:
        links = [chains.Link(team, clustered, steps) for steps in (n // 2, n - n // 2)]
        monkeypatch.setattr(chains, "bidiagonal_chain", lambda *_, links=links: links)
        assert_reduces(a, bidiagonal.bidiagonalize(move(a.copy(), "cuda"), True, H100), labels)
        kind = "cluster" if clustered else "grid" if team.blocks > 1 else "block"
        assert launched.count(f"bidiagonalize_in_{kind}") == 2


def fitting_ways(dtype, team):
    alone = replace(H100, teams=forcing.everywhere({team: None}))
    return [way for _, way in chains.fitting_teams(np.dtype(dtype).itemsize, alone)]


@pytest.mark.parametrize(("dtype", "team"), SMALL_TEAMS, ids=str)
@pytest.mark.sampled(every=3)
def test_small_team(either_order, launched, monkeypatch, dtype, team):
    team = team._replace(sharing=4)
    ways = fitting_ways(dtype, team)
    if not ways and runtime().device().shared_bytes <= forcing.SM_75.shared_bytes:
        pytest.skip("this GPU has no room for the team")
    assert ways
    check_team(launched, monkeypatch, dtype, team, min(team.width - 1, 39), ways)


@pytest.mark.parametrize(("dtype", "team"), TEAMS, ids=str)
def test_stock_team(gpu, launched, monkeypatch, dtype, team):
    if not (ways := fitting_ways(dtype, team)):
        pytest.skip("this GPU has no room for the team")
    check_team(launched, monkeypatch, dtype, team, team.width - 1, ways)


@pytest.mark.parametrize(
    ("change", "kernel"),
    [
        (forcing.formed_q, "set_identity"),
        (forcing.blocked_reflectors, "triangular_factors"),
        pytest.param(forcing.on_tiles, "reflect_slabs", marks=pytest.mark.exhaustive),
    ],
)
def test_each_back_transformation_takes_the_last_reflector(launched, tiles, change, kernel):
    """Of a complex matrix, it makes the last entry real."""
    labels, a = hard_matrices(29, "complex64")
    found = bidiagonal.bidiagonalize(move(a[:2].copy(), "cuda"), True, change(H100))
    assert_reduces(a[:2], found, labels)
    assert kernel in launched


def test_a_bidiagonal_matrix_keeps_its_bits(cuda):
    d, e = np.logspace(0, -30, 9), np.logspace(-40, 0, 8)
    found = bidiagonal.bidiagonalize(move((np.diag(d) + np.diag(e, 1))[None], "cuda"), False, H100)
    assert_same_bits(found.d[0], d)
    assert_same_bits(found.e[0], e)


@pytest.mark.parametrize("card", CARDS, ids=lambda card: card.name)
@pytest.mark.sampled(every=7)
def test_every_chain_fits_the_card_and_takes_every_step(card):
    tuning = replace(H100, card=card)
    for dtype, batch in product(map(np.dtype, "fdD"), (1, 1000)):
        widths = [x.width + more for x in H100.bidiagonal_teams[dtype.itemsize] for more in (0, 1)]
        for n in 1, *widths:
            if routes.svd_takes_two_stages(batch, n, dtype.itemsize, tuning):
                continue
            for team, clustered, steps in chains.bidiagonal_chain(batch, n, dtype, tuning):
                assert n <= team.width and 0 < steps <= team.most_steps + (steps == n)
                resident = card.multiprocessors * team.sharing
                assert team.blocks <= (card.largest_cluster if clustered else resident)
                assert team.shared_bytes(dtype.itemsize, clustered) <= card.shared_bytes
                n -= steps
            assert n == 0
