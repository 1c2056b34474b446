"""An input for each public function, with the check of its result and the calls set beside it."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg

import stedc
from experiments.harness.accuracy import require_accurate, worst_pencil_ratios
from experiments.harness.pencils import definite
from experiments.harness.ways import checks
from stedc.arrays import move, namespace
from stedc.records import Array, Subset
from stedc.reference import matrix

_LINALG = {"numpy": "numpy", "cupy": "cupy", "torch": "torch", "jax": "jax.numpy"}


class Shape(NamedTuple):
    batch: int  # a single matrix has no batch axis
    n: int
    dtype: str
    device: str = "cuda"

    def __str__(self) -> str:
        return f"{self.batch} × {self.n} {self.dtype}"

    def gaussian(self, seed: int = 0) -> Array:
        options = {"batch": self.batch, "dtype": self.dtype, "device": self.device}
        return self._squeezed(matrix("gaussian", self.n, seed=seed, **options))

    def definite(self) -> Array:
        return self._squeezed(definite(*self))

    def _squeezed(self, x: Array) -> Array:
        return namespace(x).ascontiguousarray(x[0] if self.batch == 1 else x)


class Problem(NamedTuple):
    """A call of `function(*arrays, **options)`.

    Attributes:
        error: gives ratios for the arrays that the call returns.
        bare: is the least that we could do for it, on arrays that are on the device already.
        peers: gives, for a library's name, what its user would call instead on the same arrays.
        direct: gives cuSOLVER's routes, each of which makes a call without arguments.
        gradient_error: gives ratios for the results, their cotangents and the first gradient.
    """

    function: Callable[..., Any]
    arrays: Sequence[Array]
    options: dict[str, Any]
    error: Callable[..., Array]
    bare: Callable[[], object]
    peers: Callable[[str], dict[str, Callable[..., Any]]] = lambda _: {}
    direct: Callable[[], dict[str, Callable[[], Callable[[], object]]]] = dict
    gradient_error: Callable[..., Array] | None = None


def dense(function: Callable[..., Any], shape: Shape, vectors: bool = True) -> Problem:
    a, name = shape.gaussian(), "eigh" if vectors else "eigvalsh"

    def error(w: Array, v: Array = None, *_: Array) -> Array:
        return checks.pairs(a, w, v) if vectors else checks.values(w, _spectrum(a))

    def peers(library: str) -> dict[str, Callable[..., Any]]:
        return {f"{library}'s {name}": getattr(linalg_of(library), name)}

    bare, direct = partial(stedc.syevd, a, vectors=vectors), partial(_dense_routes, a, vectors)
    gradient_error = checks.pairs_gradient if vectors else None
    return Problem(function, [a], {}, error, bare, peers, direct, gradient_error)


def dense_subset(shape: Shape, count: int, by_value: bool) -> Problem:
    """That many pairs from the middle of the spectrum of one matrix."""
    a, subset = shape.gaussian(), _middle(shape.n, count)
    spectrum, columns = _spectrum(a), slice(subset[0], subset[1] + 1)
    window = _window(spectrum[subset[0] - 1 : subset[1] + 2])
    options = {"subset_by_value": window} if by_value else {"subset_by_index": subset}

    def error(w: Array, v: Array) -> Array:
        return np.append(checks.pairs(a, w, v), checks.values(w, spectrum, columns))

    bare = partial(stedc.eigh, a, subset_by_index=subset)
    peers, direct = _of_scipy("eigh", options), partial(_dense_routes, a, True, subset)
    return Problem(stedc.eigh, [a], options, error, bare, peers, direct)


def pencil(function: Callable[..., Any], shape: Shape) -> Problem:
    a, b = shape.gaussian(), shape.definite()

    def error(w: Array, v: Array, *_: Array) -> Array:
        return worst_pencil_ratios(*map(_batched, (a, b)), w.reshape(-1, shape.n), _batched(v))

    def direct() -> dict[str, Any]:
        routes = _cusolver().pencil_peers(_batched(a)).items()
        return {name: partial(route, _batched(a), _batched(b)) for name, route in routes}

    def peers(library: str) -> dict[str, Callable[..., Any]]:
        if library == "numpy":
            return _of_scipy("eigh", {})(library)
        return {f"{library}'s cholesky and eigh": partial(_pencil_by_hand, linalg_of(library))}

    bare = partial(stedc.sygvd, a, b)
    return Problem(function, [a, b], {}, error, bare, peers, direct, checks.pairs_gradient)


def linear(shape: Shape) -> Problem:
    a, b = shape.definite(), shape.gaussian()[..., :1].copy()

    def peers(library: str) -> dict[str, Callable[..., Any]]:
        if library == "cupy":
            return {"cupy's solve": linalg_of(library).solve}
        if library == "torch":
            torch = import_module("torch")
            factor = torch.linalg.cholesky_ex
            return {"torch's Cholesky": lambda a, b: torch.cholesky_solve(b, factor(a)[0])}
        solve = import_module("jax.scipy.linalg" if library == "jax" else "scipy.linalg").solve
        return {f"{library}'s Cholesky": partial(solve, assume_a="pos")}

    def error(x: Array, _: Array) -> Array:
        return checks.linear(a, b, x)

    return Problem(stedc.posv, [a, b], {}, error, partial(stedc.posv, a, b), peers)


def anderson_chain(shape: Shape) -> tuple[Array, Array]:
    d = np.random.default_rng(0).uniform(-1, 1, shape.n).astype(shape.dtype)
    return move(d, shape.device), move(np.full(shape.n - 1, -1, shape.dtype), shape.device)


def oscillator(shape: Shape) -> tuple[Array, Array]:
    """(x² - d²/dx²) / 2 on a grid."""
    x, step = np.linspace(-10, 10, shape.n, dtype=shape.dtype, retstep=True)
    e = np.full(shape.n - 1, -0.5 / step**2, shape.dtype)
    return move(x**2 / 2 - 2 * e[0], shape.device), move(e, shape.device)


def tridiagonal(shape: Shape, vectors: bool = True) -> Problem:
    d, e = anderson_chain(shape)
    name = "eigh_tridiagonal" if vectors else "eigvalsh_tridiagonal"

    def error(w: Array, v: Array = None) -> Array:
        return (
            checks.pairs(_full(d, e), w, v) if vectors else checks.values(w, _spectrum(_full(d, e)))
        )

    def direct() -> dict[str, Any]:
        routes = _cusolver().tridiagonal_peers().items()
        return {name: partial(route, d, e) for name, route in routes if vectors}

    function = getattr(stedc, name)
    return Problem(
        function, [d, e], {}, error, partial(function, d, e), _of_scipy(name, {}), direct
    )


def tridiagonal_subset(
    shape: Shape, count: int, by_value: bool = False, ground_state: bool = False
) -> Problem:
    """That many pairs from the middle of a chain, or the lowest ones of an oscillator."""
    d, e = (oscillator if ground_state else anderson_chain)(shape)
    first, last = subset = (0, count - 1) if ground_state else _middle(shape.n, count)
    options = {"select": "i", "select_range": subset}
    bare = partial(stedc.eigh_tridiagonal, d, e, **options)
    if by_value:
        around = stedc.eigvalsh_tridiagonal(d, e, "i", (first - 1, last + 1))
        options = {"select": "v", "select_range": _window(around)}
    error, peers = (
        partial(checks.tridiagonal_pairs, d, e, subset),
        _of_scipy("eigh_tridiagonal", options),
    )
    return Problem(stedc.eigh_tridiagonal, [d, e], options, error, bare, peers)


def band(shape: Shape, vectors: bool = True, width: int = 5) -> Problem:
    a = shape.gaussian()
    xp, name = namespace(a), "eig_banded" if vectors else "eigvals_banded"
    a = xp.triu(xp.tril(a, width), -width)
    stored = xp.stack([xp.pad(a.diagonal(k), (k, 0)) for k in range(width, -1, -1)])

    def error(w: Array, v: Array = None) -> Array:
        return checks.pairs(a, w, v) if vectors else checks.values(w, _spectrum(a))

    function = getattr(stedc, name)
    return Problem(function, [stored], {}, error, partial(function, stored), _of_scipy(name, {}))


def rank_one(shape: Shape) -> Problem:
    rows = shape.gaussian()
    xp, d, z = namespace(rows), rows[..., 0, :].real.copy(), rows[..., 1, :] / shape.n**0.5

    def formed(d: Array, z: Array, identity: Array) -> Array:
        return d[..., None] * identity + z[..., None] * z.conj()[..., None, :]

    def peers(library: str) -> dict[str, Callable[..., Any]]:
        def solve(d: Array, z: Array) -> Any:
            place = {"device": d.device} if library == "torch" else {}
            identity = import_module(_LINALG[library]).eye(shape.n, dtype=d.dtype, **place)
            return linalg_of(library).eigh(formed(d, z, identity))

        return {f"{library}'s eigh": solve}

    error = partial(checks.pairs, formed(d, z, xp.eye(shape.n, dtype=d.dtype)))
    bare = partial(stedc.eigh_rank_one, d, z, 1)
    return Problem(stedc.eigh_rank_one, [d, z], {"rho": 1}, error, bare, peers)


def matrix_function(name: str, shape: Shape) -> Problem:
    a, half = shape.definite(), max(1, shape.n // 2)

    def lower_half(xp: Any, w: Array) -> Array:
        return xp.ones_like(w) * (w <= w[..., half - 1 : half])

    options, f, slope = {  # f takes the array library first
        "sqrt": ({}, lambda _, w: w**0.5, lambda w: w**-0.5 / 2),
        "log": ({}, lambda xp, w: xp.log(w), lambda w: 1 / w),
        "exp": ({}, lambda xp, w: xp.exp(w), lambda w: namespace(w).exp(w)),
        "power": ({"p": -0.25}, lambda _, w: w**-0.25, lambda w: w**-1.25 / -4),
        "clip": ({"min": 1.5}, lambda xp, w: xp.clip(w, 1.5, None), lambda w: 1.0 * (w > 1.5)),
        "projector": ({"subset_by_index": (0, half - 1)}, lower_half, lambda w: 0 * w),
        "apply": ({}, lambda _, w: 1 / (1 + w), lambda w: -((1 + w) ** -2)),
    }[name]
    function = getattr(stedc.spectral, name)
    function = partial(function, partial(f, None)) if name == "apply" else function
    exact = cache(partial(checks.MatrixFunction, a, stedc.syevd, partial(f, namespace(a)), slope))

    def peers(library: str) -> dict[str, Callable[..., Any]]:
        xp = import_module(_LINALG[library])

        def by_hand(a: Array) -> Array:
            w, v = xp.linalg.eigh(a)
            return (v * f(xp, w)[..., None, :]) @ v.conj().swapaxes(-1, -2)

        return {f"{library}'s eigh and a product": by_hand}

    problem = Problem(
        function, [a], options, lambda x: exact().error(x), partial(stedc.syevd, a), peers
    )
    return problem._replace(gradient_error=lambda *arrays: exact().gradient_error(*arrays))


def linalg_of(library: str) -> Any:
    return import_module(_LINALG[library]).linalg


def _pencil_by_hand(linalg: Any, a: Array, b: Array) -> tuple[Array, Array]:
    inverse = linalg.inv(linalg.cholesky(b))
    adjoint = inverse.conj().swapaxes(-1, -2)
    w, v = linalg.eigh(inverse @ a @ adjoint)
    return w, adjoint @ v


def _of_scipy(name: str, options: dict[str, Any]) -> Callable[[str], dict[str, Any]]:
    peer = {f"scipy's {name}": partial(getattr(scipy.linalg, name), **options)}
    return lambda library: peer if library == "numpy" else {}


def _dense_routes(a: Array, vectors: bool, subset: Subset | None = None) -> dict[str, Any]:
    routes = _cusolver().peers(_batched(a), subset).items()
    return {name: partial(route, _batched(a), vectors) for name, route in routes}


def _cusolver() -> Any:
    """Importing it needs CuPy."""
    return import_module("experiments.harness.cusolver")


def _spectrum(a: Array) -> Array:
    """Eigenvalues whose vectors prove them."""
    w, v, _ = stedc.syevd(a)
    require_accurate(checks.pairs(a, w, v), "the reference of the eigenvalues")
    return w


def _middle(n: int, count: int) -> Subset:
    return (n - count) // 2, (n - count) // 2 + count - 1


def _window(around: Array) -> tuple[float, float]:
    """The range that holds these eigenvalues, but for the first and the last."""
    return float(around[:2].mean()), float(around[-2:].mean())


def _full(d: Array, e: Array) -> Array:
    xp = namespace(d)
    return xp.diag(d) + xp.diag(e, 1) + xp.diag(e, -1)


def _batched(a: Array) -> Array:
    return a.reshape(-1, *a.shape[-2:])
