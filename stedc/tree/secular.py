"""All roots of all secular equations of a level, together (LAPACK: laed4).

The function is f(x) = 1/rho + Σ z[j]² / (poles[j] - x). It rises from -∞ to +∞ between two poles,
and once more after the last. Each step solves a model with two poles that matches f, and the slope
of the terms on either side: Ren-Cang Li's middle way. A bracket catches the steps that fail.
"""

from typing import NamedTuple

import numpy as np

from stedc.records import Array, Roots, Secular
from stedc.tree.distances import distances, live_roots

MAX_ITERATIONS = 160
PATIENCE = 24  # from this iteration on, every other step halves the bracket's logarithm


class _Search(NamedTuple):
    """The roots still sought, flat. Offsets count from the origin."""

    merge: Array
    root: Array
    origin: Array
    other: Array  # the offset of the model's other pole
    low: Array
    high: Array
    offset: Array


class _Sums(NamedTuple):
    """The terms of f up to the model's lower pole, those after it, and their slopes."""

    left: Array
    right: Array
    left_slope: Array
    right_slope: Array


def solve_secular(equation: Secular) -> Roots:
    shape = equation.z.shape
    roots = Roots(np.zeros(shape, np.int32), np.zeros_like(equation.z), np.zeros(shape, np.int32))
    lone = equation.count == 1
    roots.offset[lone, 0] = equation.rho[lone] * equation.z[lone, 0] ** 2

    merge, root = live_roots(equation)
    search = _start(equation, merge[~lone[merge]], root[~lone[merge]])
    roots.origin[search.merge, search.root] = search.origin
    for iteration in range(1, MAX_ITERATIONS + 1):
        if len(search.root) == 0:
            break
        search, done = _step(equation, search, iteration >= PATIENCE and iteration % 2 == 0)
        roots.offset[search.merge, search.root] = search.offset
        roots.iterations[search.merge, search.root] = np.where(done, iteration, -1)
        search = _Search(*(x[~done] for x in search))
    return roots


def _start(equation: Secular, merge: Array, root: Array) -> _Search:
    """From f at the middle of each interval: the nearer pole, a bracket and a first guess."""
    poles, z, rho = equation.poles, equation.z, equation.rho[merge]
    last = root == equation.count[merge] - 1
    lower = root - last
    gap = poles[merge, lower + 1] - poles[merge, lower]
    middle = np.where(last, rho, gap) / 2
    sums = _evaluate(equation, merge, root, root, middle)
    f = 1 / rho + sums.left + sums.right

    upper_half = ~last & (f < 0)
    origin = root + upper_half
    is_upper = origin > lower
    other = np.where(is_upper, -gap, gap)
    near, far = z[merge, origin] ** 2, z[merge, lower + ~is_upper] ** 2
    middle = np.where(upper_half, -middle, middle)
    # The origin's term cannot outweigh all terms of the opposite sign, which peak at the middle.
    opposed = np.where(upper_half, -sums.left, 1 / rho + np.maximum(sums.right, 0))
    inner = np.copysign(near / opposed / 2, middle)
    outer = np.where(last, 2 * rho, middle)
    low, high = np.minimum(inner, outer), np.maximum(inner, outer)

    rest = f + near / middle - far / (other - middle)
    guess = _model_root(rest, near, far, other, last)
    inside = (low <= guess) & (guess <= high)
    return _Search(merge, root, origin, other, low, high, np.where(inside, guess, middle))


def _step(equation: Secular, search: _Search, bisect: bool) -> tuple[_Search, Array]:
    """One iteration, and where it was the last."""
    merge, root, origin, other, low, high, offset = search
    eps, inverse_rho = np.finfo(offset.dtype).eps, 1 / equation.rho[merge]
    sums = _evaluate(equation, merge, root, origin, offset)
    f = inverse_rho + sums.left + sums.right
    low, high = np.where(f < 0, offset, low), np.where(f < 0, high, offset)

    near_slope = np.where(other > 0, sums.left_slope, sums.right_slope)
    far_slope = np.where(other > 0, sums.right_slope, sums.left_slope)
    near, far = offset * near_slope, (other - offset) * far_slope
    last = root == equation.count[merge] - 1
    guess = _model_root(f + near - far, offset * near, (other - offset) * far, other, last)

    inside = (low <= guess) & (guess <= high)
    rounding = 2 * eps * (inverse_rho + np.abs(sums.left) + np.abs(sums.right))
    # A step of relative length h leaves a relative error of at most 2 h².
    short = np.abs(guess - offset) <= np.sqrt(eps / 8) * np.abs(offset)
    done = (np.abs(f) <= rounding) | (short & inside) | (high - low <= 2 * eps * np.abs(offset))
    geometric = np.copysign(np.sqrt(np.abs(low)) * np.sqrt(np.abs(high)), offset)
    offset = np.where(
        done,
        np.where(short & inside, guess, offset),
        np.where((low < guess) & (guess < high) & (not bisect), guess, geometric),
    )
    return search._replace(low=low, high=high, offset=offset), done


def _evaluate(equation: Secular, merge: Array, root: Array, origin: Array, offset: Array) -> _Sums:
    sums = _Sums(*np.empty((4, len(root)), offset.dtype))
    lower = np.minimum(root, equation.count[merge] - 2)
    for piece, delta in distances(equation, merge, equation.poles[merge, origin], offset):
        z = equation.z[merge[piece], : delta.shape[1]]
        right = np.divide(z, delta, out=delta)
        left = np.where(np.arange(z.shape[1]) <= lower[piece, None], right, 0)
        right -= left
        sums.left[piece], sums.left_slope[piece] = np.vecdot(left, z), np.vecdot(left, left)
        sums.right[piece], sums.right_slope[piece] = np.vecdot(right, z), np.vecdot(right, right)
    return sums


def _model_root(rest: Array, near: Array, far: Array, other: Array, last: Array) -> Array:
    """The t with rest - near / t + far / (other - t) = 0: between the poles, or past both if last.

    Where the model has no such root, the result lies outside every bracket.
    """
    a = rest * other
    b = a + near + far
    radical = np.where(last, -1, 1).astype(a.dtype) * np.hypot(
        a - near + far, 2 * np.sqrt(near * far)
    )
    with np.errstate(all="ignore"):
        return other * np.where(b * radical > 0, 2 * near / (b + radical), (b - radical) / (2 * a))
