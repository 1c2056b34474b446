"""A matrix as a tree of structures, which can be drawn, mutated and simplified."""

from collections.abc import Callable, Iterator
from functools import partial
from inspect import signature
from typing import NamedTuple

import numpy as np

from stedc.records import Array
from stedc.reference.search import structures as s

Structure = Callable[..., Array]

# A structure that is named twice is drawn twice as often.
_SEMIDEFINITE = (
    s.identity,
    s.equicorrelated,
    s.kernel,
    s.kernel,
    s.correlation,
    s.ties,
    s.low_rank,
)
_INDEFINITE = (
    s.gaussian,
    s.gallery,
    s.polynomial,
    *(s.constant_blocks, s.graph, s.jacobi, s.operator) * 2,
)
_KEEP_SEMIDEFINITE = (
    s.graded,
    s.graded,
    s.mixed_units,
    s.penalised,
    s.permuted,
    s.phases,
    s.rotated,
)
_KEEP_SEMIDEFINITE_PAIRS = (s.kronecker, s.direct_sum, s.plus, s.entrywise)
_MAKE_SEMIDEFINITE = (s.definite, s.definite, s.laplacian)
_DEEPEST = 3


class Recipe(NamedTuple):
    structure: Structure
    seed: int
    strength: float
    operands: tuple["Recipe", ...] = ()

    def __str__(self) -> str:
        inside = ", ".join(map(str, self.operands))
        return self.structure.__name__ + (f"({inside})" if inside else "")

    def build(self, n: int, dtype: np.dtype, overlap: Array | None = None) -> Array:
        """The exactly Hermitian matrix (n, n), in double precision."""
        part = s.Part(n, dtype, np.random.default_rng(self.seed), self.strength, overlap)
        operands = (partial(x.build, dtype=dtype, overlap=overlap) for x in self.operands)
        a = self.structure(part, *operands)
        return a / 2 + a.conj().T / 2


def node(rng: np.random.Generator, structure: Structure, *operands: Recipe) -> Recipe:
    return Recipe(structure, int(rng.integers(1 << 31)), float(rng.random()), operands)


def draw(rng: np.random.Generator, semidefinite: bool, depth: int = 0) -> Recipe:
    choices: tuple[Structure, ...] = _SEMIDEFINITE + (() if semidefinite else _INDEFINITE)
    if rng.random() < 0.7 * (1 - depth / _DEEPEST):
        choices = _combinations(semidefinite)
    structure = choices[rng.integers(len(choices))]
    semidefinite &= structure not in _MAKE_SEMIDEFINITE
    operands = (draw(rng, semidefinite, depth + 1) for _ in range(_arity(structure)))
    return node(rng, structure, *operands)


def mutate(rng: np.random.Generator, recipe: Recipe, semidefinite: bool, depth: int = 0) -> Recipe:
    """One node gets another strength or seed, is replaced, or becomes an operand."""
    if recipe.operands and rng.random() < 0.5:
        i = int(rng.integers(len(recipe.operands)))
        semidefinite &= recipe.structure not in _MAKE_SEMIDEFINITE
        return _with_operand(recipe, i, mutate(rng, recipe.operands[i], semidefinite, depth + 1))
    luck = rng.random()
    if luck < 0.4:
        return recipe._replace(strength=float(np.clip(rng.normal(recipe.strength, 0.15), 0, 1)))
    if luck < 0.7:
        return recipe._replace(seed=int(rng.integers(1 << 31)))
    if luck < 0.85 or depth + _height(recipe) > _DEEPEST:
        return draw(rng, semidefinite, depth + 1)
    choices = _combinations(semidefinite)
    structure = choices[rng.integers(len(choices))]
    others = (draw(rng, semidefinite, _DEEPEST) for _ in range(_arity(structure) - 1))
    return node(rng, structure, recipe, *others)


def simpler(recipe: Recipe) -> Iterator[Recipe]:
    """Those with one node less, or with the identity in place of one."""
    yield from recipe.operands
    for i, operand in enumerate(recipe.operands):
        yield from (_with_operand(recipe, i, x) for x in simpler(operand))
    if recipe.structure is not s.identity:
        yield Recipe(s.identity, 0, 0)


def _combinations(semidefinite: bool) -> tuple[Structure, ...]:
    keeping = (*_KEEP_SEMIDEFINITE, *_KEEP_SEMIDEFINITE_PAIRS, *_MAKE_SEMIDEFINITE)
    return keeping if semidefinite else (*keeping, s.shifted)


def _arity(structure: Structure) -> int:
    return len(signature(structure).parameters) - 1


def _height(recipe: Recipe) -> int:
    return max((1 + _height(x) for x in recipe.operands), default=0)


def _with_operand(recipe: Recipe, i: int, operand: Recipe) -> Recipe:
    return recipe._replace(operands=(*recipe.operands[:i], operand, *recipe.operands[i + 1 :]))
