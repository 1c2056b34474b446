"""Every route of the solver by name, forced at small orders, on a GPU or on the stand-in."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import pytest

from stedc import pipeline
from stedc.arrays import move, namespace
from stedc.drivers import sbevd, stevd, syevd
from stedc.gpu import runtime
from stedc.interop import repeats
from stedc.interop.prepared import prepare
from stedc.kernels.launch import batching
from stedc.kernels.stages import cuda_stages
from stedc.kernels.tuning import chains, forcing
from stedc.kernels.tuning.forcing import SM_75, SM_80, SM_86
from stedc.kernels.tuning.h100 import H100
from stedc.kernels.tuning.layouts import ColumnTimes, Group, Team, TriangleTeam
from stedc.kernels.tuning.routes import TILES_FROM_CAPABILITY, held_slab, reflector_tile
from stedc.stages import Stages
from stedc.stock import stock_stages
from stedc.tridiag.two_stage import reduction as two_stage
from tests.support.cards import fits

STAND_IN = hasattr(runtime(), "limits")
QUICK_ON_NUMPY = 130
ANY = 1 << 16


def tuned(*changes, **numbers):
    """The CUDA stages, after these changes from `forcing` and with these numbers."""
    tuning = H100
    for change in changes:
        tuning = change(tuning)
    return cuda_stages(replace(tuning, **numbers))


def on(card):
    return partial(forcing.within, card=card)


@pytest.fixture
def tiles(cuda):
    if runtime().device().capability < TILES_FROM_CAPABILITY:
        pytest.skip("this GPU lacks the tiles' instructions")


def skip_unless_one_block_holds(n, dtype):
    if (
        Group(32 if n <= 32 else 64, 2).block_bytes(np.dtype(dtype))
        > runtime().device().shared_bytes
    ):
        pytest.skip("this GPU has too little shared memory")


def skip_unless_slabs_fit(dtype):
    if not reflector_tile(ANY, 1, ANY, np.dtype(dtype), H100):
        pytest.skip("this GPU lacks the tiles' instructions, or the shared memory for them")


def ways_of(team, itemsize):
    """Whether as a cluster, for each way in which this GPU can run that team."""
    return {way for x, way in chains.fitting_teams(itemsize, H100) if x == team}


def forget_programs():
    batching.schedule.cache_clear()
    prepare.cache_clear()
    repeats.known.clear()


@pytest.fixture
def fresh_programs():
    """A traced program keeps the calls that it has bound."""
    forget_programs()
    yield
    forget_programs()


@pytest.fixture
def launched(cuda, fresh_programs, monkeypatch):
    """The names of the kernels that have run. Each must fit the device."""
    names, bind = [], runtime().bind_launch

    def bind_noting(launch, words):
        assert fits(launch, runtime().device()), launch
        call = bind(launch, words)
        return lambda stream: names.append(launch.kernel.name) or call(stream)

    monkeypatch.setattr(runtime(), "bind_launch", bind_noting)
    return names


@dataclass(frozen=True)
class Route:
    n: int  # a small order that reaches it
    holds: range  # all orders that do
    kernels: str = ""  # that must run; without any, the route is NumPy's
    changes: tuple = ()  # to the tuning
    team: str | None = None  # "block", "cluster" or "grid": one such team reduces every column
    triangle: bool = False  # whether that team holds only one
    reduction: Callable | None = None  # in place of NumPy's stock one
    bandwidth: int | None = None  # 1 enters as a tridiagonal matrix, and more as a band
    vectors: bool = True
    subset: bool = False
    slow: bool = False  # on the stand-in
    launched: list | None = field(default=None, repr=False)  # set by the fixture
    stages: Stages | None = field(default=None, repr=False)  # likewise

    @property
    def device(self):
        return "cuda" if self.kernels else "cpu"

    @property
    def is_dense(self):
        return self.bandwidth is None

    @property
    def takes_subsets(self):
        """Fused kernels do not, nor do the products of whole merges."""
        return self.vectors and not self.kernels.startswith(
            ("solve_in_", "climb_", "merge_in_", "multiply_", "form_")
        )

    @property
    def on_gpu(self):
        return self.device == "cuda" and not STAND_IN

    def orders(self, dtype, *wanted):
        """The route's small order, and those of `wanted` that reach it and are affordable here."""
        limit = ANY if self.on_gpu else self.n if self.kernels else QUICK_ON_NUMPY
        held = [n for n in wanted if n in self.holds and n <= limit]
        if self.team:
            widest = _team_of(self.team, self.triangle, np.dtype(dtype).itemsize).width
            held = [n for n in held if n <= widest]
        if self.kernels == "climb_and_transform":
            held = [n for n in held if n <= _largest_climbed(dtype)]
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
        options["stages"] = self.stages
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


def _team_of(kind, triangle, itemsize):
    """The widest team of one block, or the narrowest of several that an A100 has room for."""
    if STAND_IN:
        blocks = 1 if kind == "block" else 2
        small = TriangleTeam(4, 8, blocks, blocks, 8 // blocks, 6), Team(8, 8, 8 // blocks, 8)
        return small[not triangle]
    teams = [x for x in H100.teams[itemsize] if type(x) is (TriangleTeam if triangle else Team)]
    teams = [x for x in teams if False in ways_of(x, itemsize)]
    if kind == "block":
        return next((x for x in reversed(teams) if x.blocks == 1), None)
    several = (x for x in teams if x.blocks > 1)
    room = SM_80.shared_bytes
    return next((x for x in several if x.sharing * x.shared_bytes(itemsize, False) < room), None)


def _largest_climbed(dtype):
    layouts = H100.climbers.get(np.promote_types(dtype, "float32").char, ())
    return max((x.size for x in layouts), default=0)


def _one_team(kind, triangle, tuning):
    teams = {size: {_team_of(kind, triangle, size): ColumnTimes(1, 1, 1)} for size in tuning.teams}
    return replace(tuning, teams=teams, grid_delay=ANY)


def _numpy(**fields):
    return Route(35, range(1, ANY), **fields)


def _warp(smallest, n, **fields):
    return Route(n, range(smallest, n + 1), "solve_in_warp", (forcing.in_warps,), **fields)


def _block(smallest, n, size, **fields):
    return Route(n, range(smallest, size + 1), "solve_in_block", (forcing.in_blocks,), **fields)


def _staged(kernels, *changes, n=35, smallest=33, largest=ANY, **fields):
    return Route(n, range(smallest, largest + 1), kernels, (forcing.in_stages, *changes), **fields)


def _team(kernels, team, *changes, **fields):
    triangle = "triangle" in kernels
    alone = partial(_one_team, team, triangle)
    return _staged(kernels, alone, *changes, team=team, triangle=triangle, **fields)


def _held_slabs(tuning):
    return replace(forcing.held_slabs(tuning), held_slabs_from=forcing.everywhere(0))


def _two_stage(*changes):
    kernels = "extract_band chase reflect_sweeps"
    return _staged(kernels, forcing.two_stages, *changes, n=69, smallest=65, slow=True)


# Each block of a panel costs the stand-in a tenth of a second.
_PANEL_CARD = [on(SM_80._replace(multiprocessors=2))] if STAND_IN else []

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
    "cuda-block_32": _block(26, 27, 32),
    "cuda-block_64": _block(33, 40, 64),
    "cuda-block_values": _block(26, 27, 32, vectors=False),
    "cuda-fused_tree": _staged("merge_in_block"),  # the stock route of every order above 64
    "cuda-climbed": _staged("climb_and_transform", forcing.climbed, n=29, smallest=26, largest=128),
    "cuda-staged_tree": _staged("solve_secular update_vectors", forcing.staged_merges),
    "cuda-block_team_direct": _team(
        "reduce_in_block reflect_columns", "block", forcing.single_reflectors
    ),
    "cuda-cluster_team": _team("reduce_in_cluster", "cluster", slow=True),
    "cuda-sm_80_team": _team("reduce_in_grid", "grid", on(SM_80), slow=True),
    "cuda-block_triangle": _team("reduce_triangle_in_block", "block", slow=True),
    "cuda-cluster_triangle": _team("reduce_triangle_in_cluster", "cluster", slow=True),
    "cuda-sm_80_triangle": _team("reduce_triangle_in_grid", "grid", on(SM_80), slow=True),
    "cuda-tiles": _staged(
        "multiply_roots reflect_slabs", forcing.on_tiles, n=39, smallest=65, slow=True
    ),
    "cuda-held_slabs": _staged("reflect_split_chunks", _held_slabs, largest=256, slow=True),
    "cuda-blocked_reflectors": _staged("triangular_factors", forcing.blocked_reflectors),
    "cuda-formed_q": _staged("set_identity", forcing.formed_q, largest=H100.quick_slab_up_to),
    "cuda-panel": _staged("reduce_panel", forcing.panels, *_PANEL_CARD, slow=True),
    "cuda-two_stage": _two_stage(),
    "cuda-values": _staged("merge_in_block", vectors=False),
    "cuda-subset": _staged("update_vectors", subset=True),
    "cuda-tridiagonal": _staged("solve_leaves", smallest=1, bandwidth=1),
    "cuda-band": _staged("scale_band chase", smallest=1, bandwidth=5, slow=True),
    "cuda-sm_86_two_stage": _two_stage(on(SM_86)),
    "cuda-sm_75_two_stage": _two_stage(on(SM_75)),
    "cuda-fast_merges": _staged("form_moments", forcing.fast_merges, n=79, smallest=65, slow=True),
}

# At their small order, the older cards differ from the stock two stages in double precision alone.
# The routes after those take the stand-in seconds, and have tests of their own there.
USUAL = list(ROUTES)[: list(ROUTES).index("cuda-sm_86_two_stage") if STAND_IN else None]


@pytest.fixture
def route(request):
    """The forced `Route` that `each_route` names."""
    chosen = ROUTES[request.param]
    if chosen.device == "cpu":
        stages = stock_stages("cpu")
        swapped = chosen.reduction and replace(stages, tridiagonalize=chosen.reduction)
        return replace(chosen, stages=swapped or stages)
    launched = request.getfixturevalue("launched")
    given = request.node.callspec.params.get("dtype", "complex128")  # or the test draws any
    dtype = np.promote_types(given, "float32")
    if chosen.team:
        team = _team_of(chosen.team, chosen.triangle, dtype.itemsize)
        most = runtime().device().largest_cluster if chosen.team == "cluster" else ANY
        if not team or team.blocks > most:
            pytest.skip("this GPU has no room for such a team")
    if "form_moments" in chosen.kernels:
        request.getfixturevalue("tiles")
    if "reflect_slabs" in chosen.kernels:
        skip_unless_slabs_fit(dtype)
    if chosen.kernels == "reflect_split_chunks":
        if not held_slab(ANY, chosen.holds[-1], ANY, dtype, H100):
            pytest.skip("this dtype, or this GPU, has no such layout")
        if dtype != "float32":
            chosen = replace(chosen, kernels="reflect_chunks")
    if chosen.kernels == "climb_and_transform" and not _largest_climbed(dtype):
        pytest.skip("no block climbs a tree in this dtype")
    if chosen.kernels == "solve_in_block":
        skip_unless_one_block_holds(chosen.n, dtype)
    return replace(chosen, launched=launched, stages=tuned(*chosen.changes))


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


@pytest.fixture
def solved_subsets(fresh_programs, monkeypatch):
    """The subset, or None, of each dense solve that has run or been traced."""
    subsets, solve = [], pipeline.solve_dense

    def solve_noting(a, wanted, *others):
        subsets.append(wanted.subset)
        return solve(a, wanted, *others)

    monkeypatch.setattr(pipeline, "solve_dense", solve_noting)
    return subsets
