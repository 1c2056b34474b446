"""Every route of the solver by name, forced at small orders, on a GPU or on the stand-in."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import pytest

from stedc.arrays import move, namespace
from stedc.drivers import sbevd, stevd, syevd
from stedc.kernels import pieces, routes, runtime
from stedc.kernels.layouts import Group
from stedc.kernels.limits import Device
from stedc.stock import stock_stages
from stedc.tridiag import two_stage
from tests.kernels.offline import A100

A10 = Device("A10", multiprocessors=72, shared_bytes=99 << 10, largest_cluster=1)  # sm_86
STAND_IN = hasattr(runtime, "REVERSED")
QUICK_ON_NUMPY = 130
ANY = 1 << 16


def force(monkeypatch, **choices):
    """Make functions of `kernels/routes.py` return these choices."""
    for route, choice in choices.items():
        monkeypatch.setattr(routes, route, lambda *_, choice=choice: choice)


def force_card(monkeypatch, card):
    """Let the solver use no more of the device than `card` has."""
    real, fields = runtime.device, ("multiprocessors", "shared_bytes", "largest_cluster")

    def limited():
        return real()._replace(**{x: min(getattr(real(), x), getattr(card, x)) for x in fields})

    monkeypatch.setattr(runtime, "device", limited)


@pytest.fixture
def fresh_programs():
    """A recorded program would keep the route that it was recorded on."""
    pieces.schedule.cache_clear()
    yield
    pieces.schedule.cache_clear()


@pytest.fixture
def launched(cuda, fresh_programs, monkeypatch):
    """The names of the kernels that have run. Each must fit the device, or the forced card."""
    names, bind = [], runtime.bind_launch

    def bind_noting(launch, words):
        assert fits(launch, runtime.device()), launch
        call = bind(launch, words)
        return lambda stream: names.append(launch.kernel.name) or call(stream)

    monkeypatch.setattr(runtime, "bind_launch", bind_noting)
    return names


def fits(launch, card):
    return (
        launch.shared <= card.shared_bytes
        and launch.kernel.cluster <= card.largest_cluster
        and not (launch.kernel.cooperative and launch.blocks > card.multiprocessors)
    )


@dataclass(frozen=True)
class Route:
    n: int  # a small order that reaches it
    holds: range  # all orders that do
    kernels: str = ""  # that must run; without any, the route is NumPy's
    choices: tuple = ()  # for `force`
    card: Device | None = None
    team: str | None = None  # "block", "cluster" or "grid": one such team reduces every column
    reduction: Callable | None = None  # in place of NumPy's stock one
    bandwidth: int | None = None  # 1 enters as a tridiagonal matrix, and more as a band
    vectors: bool = True
    subset: bool = False
    slow: bool = False  # on the stand-in
    launched: list | None = field(default=None, repr=False)  # set by the fixture

    @property
    def device(self):
        return "cuda" if self.kernels else "cpu"

    @property
    def is_dense(self):
        return self.bandwidth is None

    @property
    def takes_subsets(self):
        """Fused kernels do not."""
        return self.vectors and not self.kernels.startswith(("solve_in_", "merge_in_"))

    @property
    def on_gpu(self):
        return self.device == "cuda" and not STAND_IN

    def orders(self, dtype, *wanted):
        """The route's small order, and those of `wanted` that reach it and are affordable here."""
        limit = ANY if self.on_gpu else self.n if self.kernels else QUICK_ON_NUMPY
        held = [n for n in wanted if n in self.holds and n <= limit]
        if self.team:
            size, device = np.dtype(dtype).itemsize, runtime.device()
            held = [n for n in held if _one_team(self.team, 1, n, size, device)]
        return sorted({self.n, *held})

    def columns(self, n):
        """The eigenpairs that the route returns."""
        return slice(n // 4, n - n // 3) if self.subset else slice(0, n)

    def fit(self, a):
        """Host matrices, less the entries that the route's front end has no place for."""
        return a if self.is_dense else np.triu(np.tril(a, self.bandwidth), -self.bandwidth)

    def solve(self, a, columns=None, **options):
        """The `Solution` of a (batch, n, n), where the route keeps its arrays."""
        a, n = move(a, self.device), a.shape[-1]
        columns = columns or self.columns(n)
        options |= {"vectors": self.vectors, "subset_by_index": (columns.start, columns.stop - 1)}
        options["stages"] = stages = stock_stages(self.device)
        if self.reduction:
            options["stages"] = replace(stages, tridiagonalize=self.reduction)
        start = len(self.launched or ())
        if self.is_dense:
            solution = syevd(a, **options)
        elif self.bandwidth == 1:
            solution = stevd(a.diagonal(0, 1, 2), a.diagonal(-1, 1, 2), **options)
        else:
            band = namespace(a).zeros((len(a), self.bandwidth + 1, n), a.dtype)
            for k in range(min(self.bandwidth + 1, n)):
                band[:, k, : n - k] = a.diagonal(-k, 1, 2)
            solution = sbevd(band, **options)
        if self.kernels:
            missing = set(self.kernels.split()) - set(self.launched[start:])
            assert not missing, f"n = {n} did not reach {missing}"
        return solution


def _one_team(kind, batch, n, itemsize, device):
    """A chain of just the smallest stock team of that kind; empty if none holds n."""
    most = {"block": 1, "cluster": device.largest_cluster, "grid": device.multiprocessors}[kind]
    least = 1 if kind == "block" else 2
    teams = [t for t in routes.FULL_TEAMS[itemsize] if n <= t.width and least <= t.blocks <= most]
    return [routes.Link(team, kind == "cluster", n - 1) for team in teams[:1]]


def _numpy(**fields):
    return Route(35, range(1, ANY), **fields)


def _warp(smallest, n, **fields):
    return Route(n, range(smallest, n + 1), "solve_in_warp", (("block_group", None),), **fields)


def _block(smallest, n, size, **fields):
    choices = (("block_group", Group(size, 2)),)
    return Route(n, range(smallest, size + 1), "solve_in_block", choices, **fields)


def _staged(kernels, choices=(), n=35, smallest=33, **fields):
    choices = {"block_group": None, "warp_group": None, **dict(choices)}
    return Route(n, range(smallest, ANY), kernels, tuple(choices.items()), **fields)


def _two_stage(**fields):
    kernels = "factor_panel chase reflect_sweeps"
    return _staged(kernels, {"takes_two_stages": True}, n=69, smallest=65, slow=True, **fields)


# Each block of a panel costs the stand-in a tenth of a second.
_PANEL_CARD = A100._replace(multiprocessors=2) if STAND_IN else None

ROUTES = {
    "cpu-one_stage": _numpy(),
    "cpu-two_stage": _numpy(reduction=partial(two_stage.tridiagonalize, bandwidth=16)),
    "cpu-values": _numpy(vectors=False),
    "cpu-subset": _numpy(subset=True),
    "cpu-tridiagonal": _numpy(bandwidth=1),
    "cpu-band": _numpy(bandwidth=5),
    "cuda-warp_3": _warp(1, 3),
    "cuda-warp_4": _warp(4, 4),
    "cuda-warp_8": _warp(5, 8),
    "cuda-warp_16": _warp(9, 16),
    "cuda-warp_24": _warp(17, 24),
    "cuda-warp_32": _warp(25, 32),
    "cuda-warp_values": _warp(9, 16, vectors=False),
    "cuda-block_32": _block(9, 21, 32),
    "cuda-block_64": _block(33, 40, 64),
    "cuda-block_values": _block(9, 21, 32, vectors=False),
    "cuda-fused_tree": _staged("merge_in_block"),  # the stock route of every order above 64
    "cuda-staged_tree": _staged("solve_secular update_vectors", {"merge_group": None}),
    "cuda-block_team_direct": _staged("reduce_in_block reflect_columns", team="block"),
    "cuda-cluster_team": _staged("reduce_in_cluster", team="cluster", slow=True),
    "cuda-sm_80_team": _staged("reduce_in_grid", team="grid", card=A100, slow=True),
    "cuda-blocked_reflectors": _staged("triangular_factors", {"column_slab": None}),
    "cuda-panel": _staged("reduce_panel", {"largest_resident": 32}, card=_PANEL_CARD, slow=True),
    "cuda-two_stage": _two_stage(),
    "cuda-values": _staged("merge_in_block", vectors=False),
    "cuda-subset": _staged("update_vectors", subset=True),
    "cuda-tridiagonal": _staged("solve_leaves", smallest=1, bandwidth=1),
    "cuda-band": _staged("scale_band chase", smallest=1, bandwidth=5, slow=True),
    "cuda-sm_86_two_stage": _two_stage(card=A10),
}

# At its small order, the last differs from the stock two stages in complex128 alone.
USUAL = [name for name in ROUTES if not (STAND_IN and name == "cuda-sm_86_two_stage")]


@pytest.fixture
def route(request, monkeypatch):
    """The forced `Route` that `each_route` names."""
    chosen = ROUTES[request.param]
    if chosen.device == "cpu":
        return chosen
    launched = request.getfixturevalue("launched")
    force(monkeypatch, **dict(chosen.choices))
    if chosen.card:
        force_card(monkeypatch, chosen.card)
    if chosen.team == "cluster" and runtime.device().largest_cluster == 1:
        pytest.skip("this GPU has no clusters")
    if chosen.team:
        monkeypatch.setattr(routes, "resident_chain", partial(_one_team, chosen.team))
    return replace(chosen, launched=launched)


def each_route(*dtypes, where=lambda route: True, names=USUAL):
    """Parametrises `route` and `dtype`. The stand-in runs its slow routes in the first dtype."""
    cases = [
        (name, dtype)
        for name in names
        if where(chosen := ROUTES[name])
        for dtype in dtypes[: 1 if chosen.slow and STAND_IN else None]
        if chosen.bandwidth != 1 or np.dtype(dtype).kind == "f"
    ]
    return pytest.mark.parametrize(("route", "dtype"), cases, indirect=["route"])
