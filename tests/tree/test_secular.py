import mpmath
import numpy as np

from stedc.constants import PATIENCE
from stedc.records import Secular
from stedc.reference.checks.intermediates import run_stage
from stedc.reference.checks.judges import merges
from stedc.reference.lapack import dense
from tests.support import data
from tests.support.checks import assert_sound
from tests.support.tree_inputs import leaf_sizes, live, real_dtypes, tree


def assert_solves(stages, equation):
    roots = run_stage(stages.secular, stages.device, equation)
    theirs = merges.secular(equation, dense.solve_secular(equation))
    assert_sound(merges.secular(equation, roots), theirs)
    return roots


@real_dtypes
@leaf_sizes
def test_roots_beside_laed4(stages, leaf_size, dtype):
    for level in tree(stages, leaf_size, dtype).levels:
        equation = level.merge.deflation.equation
        roots = assert_solves(stages, equation)
        assert not roots.iterations[~live(equation)].any()


@real_dtypes
def test_graded_equations_of_every_count(stages, dtype):
    rng, eps, shape = np.random.default_rng(0), np.finfo(dtype).eps, (130, 12)
    count = np.arange(shape[0], dtype=np.int32) % (shape[1] + 1)
    poles = np.cumsum((200 * eps) ** rng.random(shape), axis=1) / shape[1]
    z = (200 * eps) ** rng.random(shape) * (np.arange(shape[1]) < count[:, None]) / 4
    fields = (x.astype(dtype) for x in (poles, z, 10 ** rng.uniform(-1, 0, shape[0])))
    assert_solves(stages, Secular(*fields, count))


def test_a_root_that_only_bisection_finds_is_reached(stages):
    """Between poles this close the model overflows. The last brackets are a few ulps wide."""
    rng, count = np.random.default_rng(0), 5000
    poles = np.stack(
        [np.zeros(count), 10 ** rng.uniform(-17.5, -14, count), np.full(count, 0.5)], 1
    )
    fields = poles, rng.uniform(0.3, 0.6, (count, 3)), np.full(count, 0.2)
    equation = Secular(*(x.astype("float32") for x in fields), np.full(count, 3, np.int32))
    roots = run_stage(stages.secular, stages.device, equation)
    assert (roots.iterations > 0).all() and roots.iterations.max() > PATIENCE
    # The other terms are negligible, so the root divides the gap as the two weights do.
    weights, gap = equation.z[:, :2].astype(float) ** 2, equation.poles[:, 1].astype(float)
    found = roots.origin[:, 0] * gap + roots.offset[:, 0]
    assert (abs(found / gap - weights[:, 0] / weights.sum(1)) <= 4 * np.finfo("float32").eps).all()


def stalling_equation():
    poles, z, rho = data.secular_stall()
    return Secular(poles[None], abs(z)[None], np.array([rho]), np.array([len(z)], np.int32))


def offset_error(equation, origin, offset):
    """The distance to the true root, over the distance that rounding f's terms can move it."""
    with mpmath.workdps(60):
        poles, z = ([mpmath.mpf(x) for x in row[0]] for row in equation[:2])
        poles = np.array(poles) - poles[origin]
        squares, t = np.array(z) ** 2 * equation.rho[0], mpmath.mpf(offset)
        for _ in range(8):  # Newton's method
            terms = squares / (poles - t)
            slope = sum(terms / (poles - t))
            t -= (1 + sum(terms)) / slope
        assert abs(1 + sum(terms)) < 1e-40
        return float(abs(t - offset) * slope / (1 + sum(abs(terms)))) / np.finfo(float).eps


def test_the_equation_that_stalls_laed4(stages):
    equation = stalling_equation()
    roots = run_stage(stages.secular, stages.device, equation)
    assert_sound(merges.secular(equation, roots))
    found = zip(roots.origin[0], roots.offset[0], strict=True)
    assert_sound({i: offset_error(equation, *root) for i, root in enumerate(found)})


def test_running_out_of_iterations_is_reported(stages):
    z, count = np.full((1, 9), 1 / 3), np.array([9], np.int32)
    roots = run_stage(
        stages.secular, stages.device, Secular(np.linspace(0, 1, 9)[None], z, np.ones(1), count), 1
    )
    assert -1 in roots.iterations
    assert roots.iterations.max() <= 1


@real_dtypes
def test_the_model_is_exact_for_a_single_pole(stages, dtype):
    poles, z, rho = (np.array(x, dtype) for x in ([[0.25, 0]], [[0.3, 0]], [0.7]))
    roots = assert_solves(stages, Secular(poles, z, rho, np.ones(1, np.int32)))
    assert roots.iterations[0, 0] <= 2
