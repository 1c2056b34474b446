"""The structures that the search composes. Each gives one (n, n) matrix in double precision.

A structure draws all its choices from `Part.rng`, and has one dial, `Part.strength`, from 0 to 1.
A combination also gets its operands, as functions of their order. The caller takes the Hermitian
part of the result.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from stedc.records import Array
from stedc.reference.gallery import NAMES, matrix
from stedc.reference.lapack import drivers as lapack

Operand = Callable[[int], Array]


class Part(NamedTuple):
    n: int
    dtype: np.dtype  # to which the result will be rounded
    rng: np.random.Generator
    strength: float
    overlap: Array | None  # a pencil's B, while its A is built

    @property
    def digits(self) -> float:
        return -np.log10(float(np.finfo(self.dtype).eps))

    def pick(self, *choices: Any) -> Any:
        return choices[self.rng.integers(len(choices))]

    def normal(self, *shape: int) -> Array:
        x = self.rng.standard_normal(shape)
        return x + 1j * self.rng.standard_normal(shape) if self.dtype.kind == "c" else x

    def groups(self, count: int) -> Array:
        """Which of `count` consecutive groups, of equal or of random sizes, each row is in."""
        cuts = self.pick(np.arange(1, count) / count, np.sort(self.rng.random(count - 1)))
        return np.searchsorted(cuts, (np.arange(self.n) + 0.5) / self.n)


def identity(part: Part) -> Array:
    return np.eye(part.n)


def gaussian(part: Part) -> Array:
    return part.normal(part.n, part.n)


def gallery(part: Part) -> Array:
    a = matrix(part.pick(*NAMES), part.n, dtype=part.dtype, seed=int(part.rng.integers(1 << 30)))
    return a.astype(np.promote_types(a.dtype, np.float64)) / max(float(abs(a).max()), 1e-300)


def constant_blocks(part: Part) -> Array:
    count = 1 + int(4 * part.strength)
    values, group = np.tril(part.rng.integers(-1, 4, (count, count))), part.groups(count)
    return (values + np.tril(values, -1).T)[np.ix_(group, group)] * 1.0


def equicorrelated(part: Part) -> Array:
    """All ones, plus anything from nothing to 1 on the diagonal."""
    return 1 + np.eye(part.n) * part.pick(0, 1, 1, 10 ** -(part.strength * part.digits))


def graph(part: Part) -> Array:
    """An adjacency matrix."""
    (i, j), n = np.indices((part.n, part.n)), part.n
    group, side = part.groups(part.pick(2, 2, 3, 5)), max(1, int(n**0.5))
    edges = part.pick(
        lambda: group[i] != group[j],  # complete multipartite
        lambda: group[i] == group[j],  # cliques
        lambda: j == 0,  # star
        lambda: (i - j == 1) | (i - j == n - 1),  # cycle
        lambda: (i - j == 1) & (i % side > 0) | (i - j == side),  # grid
        lambda: j == (i - 1) // 2,  # binary tree
        lambda: part.rng.random((n, n)) < part.strength**2,
    )()
    below = np.tril(edges, -1) * 1.0
    return below + below.T


def low_rank(part: Part) -> Array:
    rank = max(1, int(part.n**part.strength) - 1)
    factor = part.pick(lambda x: x, np.round, np.sign)(part.normal(part.n, rank))
    return factor @ factor.conj().T


def kernel(part: Part) -> Array:
    """The Gram matrix of points on a line. The stronger, the nearer they are to dependent."""
    steps = part.pick(np.ones, part.rng.standard_exponential)(part.n)
    x = np.cumsum(steps) * 2 * 0.1**part.strength
    distance = abs(x[:, None] - x)
    return part.pick(
        lambda: np.exp(-(distance**2) / 2),
        lambda: np.exp(-(distance**2) / 2),
        lambda: np.exp(-distance),
        lambda: 1 / (1 + distance**2),
        lambda: 1 / (x[:, None] + x),
        lambda: np.minimum(x[:, None], x),
    )()


def correlation(part: Part) -> Array:
    """Of fewer samples the stronger. The second variable may repeat the first."""
    samples = part.normal(part.n, max(1, int(part.n * (3 - 2.2 * part.strength))))
    samples /= np.linalg.norm(samples, axis=1, keepdims=True)
    a = samples @ samples.conj().T
    np.fill_diagonal(a, 1)
    rows = np.arange(part.n)
    rows[:2] *= part.pick(0, 1, 1, 1)
    return a[np.ix_(rows, rows)]


def polynomial(part: Part) -> Array:
    """A polynomial of low degree in the row and the column."""
    degrees = np.arange(1 + int(3 * part.strength))
    powers = (np.linspace(-1, 1, part.n)[:, None] * part.pick(1, 8)) ** degrees
    return powers @ part.normal(len(degrees), len(degrees)) @ powers.T


def jacobi(part: Part) -> Array:
    """The recurrence of some orthogonal polynomials."""
    i, k, rate = np.arange(part.n), np.arange(1, part.n), 10 ** (2 * part.strength - 1)
    d, e = part.pick(
        (2 * i + 1, k),  # Laguerre
        (0 * i, np.sqrt(k / 2)),  # Hermite
        (0 * i, k / np.sqrt(4 * k**2 - 1)),  # Legendre
        (i + rate, np.sqrt(rate * k)),  # Charlier
        (0 * i + 2, 0 * k - 1),  # Chebyshev: the second difference
    )
    return np.diag(d * 1.0) + np.diag(e, 1) + np.diag(e, -1)


def operator(part: Part) -> Array:
    """-u″ + V u by finite differences, on a graded grid or in a steep potential."""
    n, decades = part.n, part.digits * part.strength
    unit = (np.arange(n + 2) + 0.5) / (n + 2)
    x = part.pick(unit, unit**3, 10 ** ((1 + decades) * (unit - 1))) * 30
    steps, inner = np.diff(x), x[1:-1]
    roots = np.sqrt((steps[:-1] + steps[1:]) / 2)  # of the lumped masses
    potential = part.pick(
        lambda: 0 * inner,
        lambda: -2 / inner,  # Coulomb
        lambda: 100 * ((4 / (inner + 0.1)) ** 12 - (4 / (inner + 0.1)) ** 6),  # Lennard-Jones
        lambda: 10 ** (decades * inner / 15),
        lambda: 10 ** (2 * decades) * (abs(inner - 15) > 10),  # hard walls
    )()
    d = (1 / steps[:-1] + 1 / steps[1:]) / roots**2 + potential
    e = -1 / steps[1:-1] / roots[:-1] / roots[1:]
    return np.diag(d) + np.diag(e, 1) + np.diag(e, -1)


def ties(part: Part) -> Array:
    """A diagonal of a few whole numbers."""
    return np.diag(part.rng.integers(1, 3 + int(8 * part.strength), part.n) * 1.0)


def overlap(part: Part) -> Array:
    """The pencil's own B. Operators in a nearly dependent basis are small wherever B is."""
    return np.eye(part.n) if part.overlap is None else part.overlap[: part.n, : part.n]


def graded(part: Part, a: Operand) -> Array:
    """Rows and columns scaled, over anything up to most of the dtype's range."""
    decades = 0.8 * np.log10(float(np.finfo(part.dtype).max)) * part.strength**3
    decades = part.pick(decades, min(decades, part.digits), part.strength * part.digits)
    ramp = part.pick(np.linspace(0, 1, part.n), part.groups(3) / 2)
    shape = part.pick(ramp, ramp, 1 - ramp, 1 - ramp, abs(2 * ramp - 1), part.rng.random(part.n))
    s = 10 ** (decades * (0.5 - shape))
    return _tamed(a(part.n)) * s[:, None] * s


def mixed_units(part: Part, a: Operand) -> Array:
    """Each variable of a covariance in one of a few units, or in its own."""
    exponents = part.pick(
        part.rng.random(part.n), part.rng.random(3)[part.rng.integers(0, 3, part.n)]
    )
    s = 10 ** (1.4 * part.digits * part.strength * exponents)
    return _tamed(a(part.n)) * s[:, None] * s


def penalised(part: Part, a: Operand) -> Array:
    """A huge number on a few diagonal entries, as imposes a boundary condition."""
    x = _tamed(a(part.n))
    rows = part.pick([0], [0, -1], part.rng.integers(0, part.n, 3))
    penalty = np.zeros(part.n)
    penalty[rows] = float(abs(x).max()) * 10 ** (3 * part.digits * part.strength)
    return x + np.diag(penalty)


def permuted(part: Part, a: Operand) -> Array:
    i = np.arange(part.n)
    order = part.pick(i[::-1], np.argsort(i % 2, kind="stable"), part.rng.permutation(i))
    return a(part.n)[np.ix_(order, order)]


def phases(part: Part, a: Operand) -> Array:
    """A diagonal unitary similarity: signs, or complex phases."""
    unit = np.sign(part.normal(part.n))
    return a(part.n) * unit[:, None] * unit.conj()


def rotated(part: Part, a: Operand) -> Array:
    q = np.linalg.qr(part.normal(part.n, part.n))[0]
    return q @ _tamed(a(part.n)) @ q.conj().T


def laplacian(part: Part, a: Operand) -> Array:
    weights = abs(_tamed(a(part.n)))
    return np.diag(weights.sum(axis=1)) - weights


def shifted(part: Part, a: Operand) -> Array:
    x = _tamed(a(part.n))
    size = part.pick(1, -1, part.n, float(abs(x).max()) * 10 ** (part.strength * part.digits))
    return x + size * np.eye(part.n)


def definite(part: Part, a: Operand) -> Array:
    """Shifted to a condition of anything from 2 to just beyond 1 / eps."""
    x = _tamed(a(part.n))
    w = lapack.eigvalsh(x)
    margin = (abs(w).max() or 1) * 10 ** -(1.1 * part.digits * part.strength**2)
    return x + (margin - w[0]) * np.eye(part.n)


def kronecker(part: Part, a: Operand, b: Operand) -> Array:
    """Cut to the order."""
    outer = max(1, round(part.n**part.strength))
    return np.kron(_tamed(a(outer)), _tamed(b(-(-part.n // outer))))[: part.n, : part.n]


def direct_sum(part: Part, a: Operand, b: Operand) -> Array:
    first = int(np.clip(round(part.strength * part.n), 1, part.n))
    blocks = a(first), b(max(1, part.n - first))
    whole = np.zeros((part.n + 1, part.n + 1), np.result_type(*blocks))
    rest = slice(first, first + len(blocks[1]))
    whole[:first, :first], whole[rest, rest] = blocks
    return whole[:-1, :-1]


def plus(part: Part, a: Operand, b: Operand) -> Array:
    weight = part.pick(1, 10 ** -(1.5 * part.strength * part.digits))
    return _tamed(a(part.n)) + weight * _tamed(b(part.n))


def entrywise(part: Part, a: Operand, b: Operand) -> Array:
    return _tamed(a(part.n)) * _tamed(b(part.n))


def _tamed(a: Array) -> Array:
    """Only a huge matrix is scaled, so that whole numbers stay whole and no product overflows."""
    largest = float(abs(a).max())
    return a * 2.0 ** -np.frexp(largest)[1] if largest > 1e30 else a
