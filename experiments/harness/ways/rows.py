"""Which rows there are: a survey on shapes drawn from a seed, and the targets with their limits."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np

import stedc
from experiments.harness.ways import problems, singular
from experiments.harness.ways.kinds import KINDS
from experiments.harness.ways.measure import Limit, Row
from experiments.harness.ways.problems import Problem, Shape

Range = tuple[int, int]

# The batches and the orders from which a shape is drawn.
SIZES: dict[str, tuple[Range, Range]] = {
    "small batch": ((50, 3000), (3, 32)),
    "large batch": ((16, 200), (33, 300)),
    "small matrix": ((1, 1), (20, 200)),
    "large matrix": ((1, 1), (1000, 4000)),
    "long chain": ((1, 1), (30_000, 200_000)),
}
_ANY = ("small batch", "large batch", "small matrix", "large matrix")
_SINGLE, _LONG = _ANY[2:], ("small matrix", "long chain")
_REAL = ("float32", "float64")
_EAGER = ("numpy", "cupy", "torch")  # a window of values has no fixed shape to trace
_FORWARD = (*_EAGER, "jax.jit")
_BOTH_PASSES = (*_FORWARD, "torch backward")
_LISTS = ("numpy list", "cupy list", "torch list")
_LONGEST_LIST = 128


class Work(NamedTuple):
    name: str
    make: Callable[[Shape], Problem]
    kinds: Sequence[str] = _FORWARD
    sizes: Sequence[str] = _ANY
    dtypes: Sequence[str] = (*_REAL, "complex64", "complex128")
    way: str = "call"


def _with_factor(a: Any, b: Any, **options: Any) -> Any:
    return stedc.sygvd(a, stedc.factor(b, **options), **options)


def _function(name: str, kinds: Sequence[str]) -> Work:
    return Work(f"spectral.{name}", partial(problems.matrix_function, name), kinds)


_EIGH = Work("linalg.eigh", partial(problems.dense, stedc.linalg.eigh), tuple(KINDS))
_SYEVD = Work("syevd", partial(problems.dense, stedc.syevd), tuple(KINDS))
_SYGVD = Work("sygvd", partial(problems.pencil, stedc.sygvd), tuple(KINDS))
_POSV = Work("posv", problems.linear, (*_FORWARD, *_LISTS))
_LOG = _function("log", tuple(KINDS))
_FEW, _CHAIN = problems.dense_subset, problems.tridiagonal_subset
_SVD = Work("linalg.svd", partial(singular.triplets, stedc.linalg.svd), _BOTH_PASSES)
WORKS = (
    _EIGH,
    _SYEVD,
    Work("linalg.eigvalsh", partial(problems.dense, stedc.linalg.eigvalsh, vectors=False)),
    Work("eigh", partial(problems.dense, stedc.eigh), tuple(KINDS)),
    Work("eigvalsh", partial(problems.dense, stedc.eigvalsh, vectors=False)),
    Work("eigh, 10 by index", partial(_FEW, count=10, by_value=False), sizes=_SINGLE),
    Work("eigh, 10 by value", partial(_FEW, count=10, by_value=True), _EAGER, _SINGLE),
    _SYGVD,
    Work("eigh of a pencil", partial(problems.pencil, stedc.eigh)),
    Work("factor and sygvd", partial(problems.pencil, _with_factor)),
    _POSV,
    Work("eigh_tridiagonal", problems.tridiagonal, _FORWARD, _SINGLE, _REAL),
    Work(
        "eigvalsh_tridiagonal",
        partial(problems.tridiagonal, vectors=False),
        _FORWARD,
        _SINGLE,
        _REAL,
    ),
    Work("chain, 10 by index", partial(_CHAIN, count=10), _FORWARD, _LONG, ["float64"]),
    Work(
        "chain, 10 by value", partial(_CHAIN, count=10, by_value=True), _EAGER, _LONG, ["float64"]
    ),
    Work("eig_banded", problems.band, sizes=_SINGLE),
    Work("eigvals_banded", partial(problems.band, vectors=False), sizes=_SINGLE),
    Work("eigh_rank_one", problems.rank_one),
    _LOG,
    *(_function(name, tuple(KINDS)) for name in ("sqrt", "exp", "power", "clip")),
    *(_function(name, _BOTH_PASSES) for name in ("projector", "apply")),
    _SYEVD._replace(name="Plan", kinds=("cupy", "torch"), way="plan"),
    _EIGH._replace(name="patched eigh", kinds=_EAGER, way="patch"),
    Work(
        "patched scipy's eigh",
        partial(problems.dense, stedc.eigh),
        ["numpy"],
        ["large matrix"],  # the patch leaves a small one to SciPy
        way="scipy patch",
    ),
    _SVD,
    Work("gesdd", partial(singular.triplets, stedc.gesdd), _BOTH_PASSES),
    Work("svd", partial(singular.triplets, stedc.svd)),
    Work("linalg.svdvals", partial(singular.values, stedc.linalg.svdvals), _BOTH_PASSES),
    Work("linalg.pinv", singular.pseudo_inverse, _BOTH_PASSES),
    Work("polar", singular.polar, _BOTH_PASSES),
    _SVD._replace(name="patched svd", kinds=_EAGER, way="patch"),
    Work(
        "patched scipy's svd", partial(singular.triplets, stedc.svd), ["numpy"], way="scipy patch"
    ),
)


def survey(seed: int, device: str) -> Iterator[Row]:
    """Every kind of array gets the same shapes of a work, and no work's depend on another's."""
    for work in WORKS:
        rng = np.random.default_rng([seed, crc32(work.name.encode())])
        for size in work.sizes:
            batch, n = (round(np.exp(rng.uniform(*np.log(x)))) for x in SIZES[size])
            shape = Shape(batch, n, str(rng.choice(work.dtypes)), device)
            orders = rng.integers(max(2, n // 4), n + 1, min(batch, _LONGEST_LIST)).tolist()
            for name in work.kinds:
                if device == "cpu" and (KINDS[name].library == "cupy" or work.way != "call"):
                    continue
                if not KINDS[name].listed:
                    real = np.finfo(shape.dtype).dtype.name  # a random loss needs real vectors
                    own = shape._replace(dtype=real) if KINDS[name].backward else shape
                    yield Row(work.name, work.make, own, name, way=work.way)
                elif batch > 1:
                    yield _of_list(work, orders, shape, name)


def targets(seed: int) -> Iterator[Row]:
    """The limits are for an H100. The seed draws the orders of the lists."""

    def row(work: Work, kind: str, shape: tuple, *limit: Any) -> Row:
        return Row(work.name, work.make, Shape(*shape), kind, limit=Limit(*limit))

    yield row(_EIGH, "numpy", (512, 100, "complex128"), 14)
    for n, ms in (3432, 36), (8192, 190):
        yield row(_EIGH, "numpy", (1, n, "float64"), ms)
    for name, make, n, ms in (
        ("chain, 10 by index", partial(_CHAIN, count=10), 10**5, 50),
        ("chain, 10 by index", partial(_CHAIN, count=10), 10**6, 500),
        ("chain, 13 by value", partial(_CHAIN, count=13, by_value=True), 10**5, 60),
        ("oscillator, ground state", partial(_CHAIN, count=1, ground_state=True), 300_000, 150),
    ):
        yield row(Work(name, make), "numpy", (1, n, "float64"), ms)
    window = Work("eigh, 100 by value", partial(_FEW, count=100, by_value=True))
    yield row(window, "cupy", (1, 8192, "float64"), 1.15, "× bare")
    for batch, n, ms in (256, 64, 0.8), (64, 128, 1), (256, 256, 2.4):
        yield row(_LOG, "torch backward", (batch, n, "float32"), ms)
    for count, low, high, ms in (128, 9, 37, 1.5), (64, 100, 400, 4):
        orders = [
            low,
            high,
            *np.random.default_rng(seed).integers(low, high + 1, count - 2).tolist(),
        ]
        for kind in "cupy list", "torch list":
            yield _of_list(_EIGH, orders, Shape(1, 1, "float64"), kind)._replace(limit=Limit(ms))
    for n in 1000, 2048, 4096, 8192:
        yield row(_POSV, "torch", (1, n, "float64"), 1, "× peer")
    for *shape, ms in (
        (16384, 16, "float64", 0.45),
        (1024, 64, "float64", 0.65),
        (256, 256, "float64", 3.5),
        (8, 2048, "float64", 31),
        (256, 128, "complex128", 1.55),
        (64, 512, "complex128", 14.5),
        (1, 512, "float64", 1.4),
        (1, 2048, "float64", 8.3),
        (1, 8192, "float64", 160),
    ):
        yield row(_SYGVD, "cupy", tuple(shape), ms)
    for batch, n, under_jit in (256, 20, 1), (4096, 3, 1.2):
        yield row(_EIGH, "torch backward", (batch, n, "float32"), 0.8, "× peer")
        yield row(_EIGH, "jax.jit", (batch, n, "float32"), under_jit, "× peer")


def _of_list(work: Work, orders: list[int], like: Shape, kind: str) -> Row:
    """The bare solve of a list is that of as many matrices of its largest order."""
    return Row(work.name, work.make, like._replace(batch=len(orders), n=max(orders)), kind, orders)
