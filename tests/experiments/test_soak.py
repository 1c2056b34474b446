"""The soak passes on sound kernels, and notices each kind of fault that it claims to."""

import numpy as np
import pytest

import stedc
from experiments import soak
from stedc.status import NOT_FINITE, OVERFLOW

CASE = soak.Case(0, "warp", "gaussian", 5, 12, "float32", True, True, None, NOT_FINITE)


def test_the_default_seeds_reach_ten_million_matrices_and_every_choice():
    cases = [soak.draw(seed) for seed in range(20_000)]
    assert sum(case.batch for case in cases if case.n > 2) >= 10_000_000
    assert len({(x.route, x.dtype, x.lower) for x in cases}) == len(soak.ROUTES) * 4 * 2
    assert {case.family for case in cases} == set(stedc.reference.NAMES)


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"failure": OVERFLOW, "lower": False, "vectors": False},
        {"route": "staged merges", "n": 35, "subset": (3, 9), "batch": 2},
    ],
)
def test_a_sound_call_has_no_faults(cuda, changes):
    outcome = soak.run(CASE._replace(**changes))
    assert not outcome.faults
    assert "| all | 1 |" in soak.summary([outcome])


def _nudge(x, where):
    x[where] *= 1.001


SPOILERS = {
    "wrong info": lambda a, w, v, info: info.fill(0),
    "bits differ": lambda a, w, v, info: np.copyto(w[0], soak.runtime.empty(12, w.dtype)),
    "input changed": lambda a, w, v, info: _nudge(a, np.s_[:, 0, 0]),
    "failed but not NaN": lambda a, w, v, info: np.copyto(v, np.nan_to_num(v)),
    "not ascending": lambda a, w, v, info: np.copyto(w, w[:, ::-1].copy()),
    "eigenvalue error": lambda a, w, v, info: _nudge(w, np.s_[:, 0]),
    "orthogonality": lambda a, w, v, info: _nudge(v, np.s_[:, :, 0]),
    "residual": lambda a, w, v, info: np.copyto(v, v[:, :, ::-1].copy()),
}


@pytest.mark.parametrize("fault", SPOILERS)
def test_a_fault_is_noticed(cuda, monkeypatch, fault):
    def spoilt(a, syevd=stedc.syevd, **options):
        solution = syevd(a, **options)
        SPOILERS[fault](a, *solution)
        return solution

    monkeypatch.setattr(stedc, "syevd", spoilt)
    assert fault in soak.run(CASE).faults
