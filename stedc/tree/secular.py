"""All roots of all secular equations of a level, together (LAPACK: laed4).

The function is f(x) = 1/rho + Σ z[j]² / (poles[j] - x). It rises from -∞ to +∞ between two poles,
and once more after the last. Each step keeps the term of the nearer pole, the origin, exactly. It
replaces all other terms by one hyperbola with their value, slope and curvature, and solves that
model. Convergence is cubic, and a bracket catches the steps that fail. For such models, see Li,
"Solving secular equations stably and efficiently" (1993).
"""

from typing import NamedTuple

import numpy as np

from stedc.constants import PATIENCE, precision
from stedc.records import Array, Roots, Secular
from stedc.tree.distances import distances, live_roots

MAX_ITERATIONS = 160


class _Search(NamedTuple):
    """The roots still sought, flat. The bracket and the offset count from the origin."""

    merge: Array
    root: Array
    origin: Array
    low: Array
    high: Array
    offset: Array


class _Rest(NamedTuple):
    """f without the origin's term."""

    value: Array
    magnitude: Array  # the sum of its terms' absolute values
    slope: Array
    bend: Array  # half the second derivative


@np.errstate(all="ignore")  # a model that overflows gives no guess, and the bracket is halved
def solve_secular(equation: Secular, max_iterations: int = MAX_ITERATIONS) -> Roots:
    shape = equation.z.shape
    roots = Roots(np.zeros(shape, np.int32), np.zeros_like(equation.z), np.zeros(shape, np.int32))
    search = _start(equation)
    roots.origin[search.merge, search.root] = search.origin
    for iteration in range(1, max_iterations + 1):
        if len(search.root) == 0:
            break
        search, done = _step(equation, search, iteration >= PATIENCE and iteration % 2 == 0)
        roots.offset[search.merge, search.root] = search.offset
        roots.iterations[search.merge, search.root] = np.where(done, iteration, -1)
        search = _Search(*(x[~done] for x in search))
    return roots


def _start(equation: Secular) -> _Search:
    """The sign of f at the middle of each interval tells the nearer pole, and gives a bracket."""
    merge, root = live_roots(equation)
    poles, z, rho = equation.poles, equation.z, equation.rho[merge]
    last = root == equation.count[merge] - 1
    middle = np.where(last, rho, poles[merge, root + ~last] - poles[merge, root]) / 2
    rest = _evaluate(equation, merge, root, middle)
    own = z[merge, root] ** 2 / middle
    upper = ~last & (rest.value < own)

    origin, middle = root + upper, np.where(upper, -middle, middle)
    # The origin's term cannot outweigh the terms of the other sign, which peak at the middle.
    inner = np.copysign(z[merge, origin] ** 2 / (rest.magnitude + own) / 2, middle)
    outer = np.where(last, 2 * rho, middle * 1.5)
    return _Search(merge, root, origin, np.minimum(inner, outer), np.maximum(inner, outer), middle)


def _step(equation: Secular, search: _Search, bisect: bool) -> tuple[_Search, Array]:
    """One iteration, and where it was the last."""
    merge, origin, offset = search.merge, search.origin, search.offset
    eps = np.finfo(offset.dtype).eps
    rest = _evaluate(equation, merge, origin, offset)
    weight = equation.z[merge, origin] ** 2
    f = rest.value - weight / offset
    low: Array = np.where(f < 0, offset, search.low)
    high: Array = np.where(f < 0, search.high, offset)

    guess = _model_root(rest, weight, offset)
    # A step of relative length h leaves a relative error near h³.
    short = np.abs(guess - offset) <= precision(offset.dtype).cubic_step * np.abs(offset)
    within_rounding = np.abs(f) <= 2 * eps * rest.magnitude
    done = short | within_rounding | (high - low <= 2 * eps * np.abs(offset))
    trusted = (low < guess) & (guess < high) & (not bisect)
    geometric = np.copysign(np.sqrt(np.abs(low)) * np.sqrt(np.abs(high)), offset)
    # Its rounding errors can leave a bracket that is a few ulps wide, which then would not shrink.
    middle = np.where((low < geometric) & (geometric < high), geometric, (low + high) / 2)
    offset = np.select([short, done, trusted], [guess, offset, guess], middle)
    return search._replace(low=low, high=high, offset=offset), done


def _evaluate(equation: Secular, merge: Array, origin: Array, offset: Array) -> _Rest:
    rest = _Rest._make(np.empty((4, len(merge)), offset.dtype))
    squares = equation.z**2
    for chunk, delta in distances(equation, merge, equation.poles[merge, origin], offset):
        delta[np.arange(len(delta)), origin[chunk]] = np.inf
        inverse = np.reciprocal(delta, out=delta)
        terms = squares[merge[chunk]] * inverse
        rest.value[chunk], rest.magnitude[chunk] = terms.sum(axis=1), np.abs(terms).sum(axis=1)
        rest.slope[chunk] = np.vecdot(terms, inverse)
        rest.bend[chunk] = np.vecdot(terms * inverse, inverse)
    inverse_rho = 1 / equation.rho[merge]
    return rest._replace(value=rest.value + inverse_rho, magnitude=rest.magnitude + inverse_rho)


def _model_root(rest: _Rest, weight: Array, offset: Array) -> Array:
    """The t, on the side of `offset`, with value + slope h / (1 - k h) = weight / t.

    Here h = t - offset and k = bend / slope. Without such a t, the result is outside the bracket.
    """
    k = np.divide(rest.bend, rest.slope, where=rest.slope > 0, out=np.zeros_like(offset))
    u = 1 + k * offset
    m = u * rest.value - rest.slope * offset
    a, b = rest.slope - k * rest.value, m + weight * k  # a t² + b t - weight u = 0
    radical = np.copysign(np.hypot(m - weight * k, 2 * np.sqrt(weight * rest.slope)), offset)
    return np.where(b * radical > 0, 2 * weight * u / (b + radical), (radical - b) / (2 * a))
