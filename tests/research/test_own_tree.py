"""The whole tree as one stage, and `stages` in the SciPy spelling."""

import pydoc
from dataclasses import replace

import numpy as np
import pytest

import stedc
from stedc import on_host, records, stock_stages, watch
from stedc.constants import NO_CONVERGENCE, NOT_FINITE
from stedc.reference import check_stages, matrix
from stedc.reference.lapack.dense import solve_tree
from stedc.reference.ratios import LIMIT
from tests.support.checks import assert_contract, assert_spectrum, assert_subset

CPU = stock_stages()
A = matrix("gaussian", 30, batch=2)
D, E, BAND = A[0, 0], A[0, 1, 1:], A[0, :3]


def test_a_tree_gets_finite_scaled_matrices_and_decides_the_status(stages):
    def tree(d, e, vectors):
        assert d.shape == (3, 30) and e.flags.c_contiguous
        assert 0.5 <= abs(np.hstack([d, e])).max() < 1
        return solve_tree(d, e, vectors)._replace(converged=np.array([1, 1, 0]))

    d = np.stack([D, D * np.nan, D]) * 1e300
    w, _, info = stedc.drivers.stevd(d, E * 1e300, stages=replace(stages, tree=on_host(tree)))
    assert info.tolist() == [0, NOT_FINITE, NO_CONVERGENCE]
    np.testing.assert_allclose(w[0] / 1e300, stedc.eigvalsh_tridiagonal(D, E), atol=1e-13)


@pytest.mark.parametrize("n", [1, 2, 30])
def test_the_stock_tree_can_be_wrapped(stages, n):
    a, wrapped = A[:, :n, :n], replace(stages, tree=lambda *inputs: stages.tree(*inputs))
    assert_contract(a, *stedc.eigh(a, stages=wrapped))
    assert_subset(a, *stedc.eigh(a, subset_by_index=(0, n // 2), stages=wrapped), 0, n // 2)
    assert_spectrum(stedc.eigvalsh(a, stages=wrapped), np.linalg.eigvalsh(a))


def test_each_set_has_a_tree_of_its_own_stages():
    failing = replace(CPU, secular=stock_stages(max_iterations=1).secular)
    assert not failing.tree(D[None], E[None], False).converged.any()
    assert CPU.tree(D[None], E[None], False).converged.all()
    assert stedc.syevd(A, stages=replace(CPU, tree=failing.tree)).info.all()
    assert not stedc.syevd(A, stages=replace(failing, tree=CPU.tree)).info.any()


def test_a_faulty_tree_is_refused_or_flagged():
    with pytest.raises(TypeError, match=r"stage 'tree'.* must be a stedc.records.Solved"):
        stedc.eigh(A, stages=replace(CPU, tree=lambda *inputs: solve_tree(*inputs)[:2]))
    rows = check_stages(A, replace(CPU, tree=lambda d, e, v: solve_tree(d, e * (1 + 1e-9), v)))
    assert list(dict.fromkeys(row.stage for row in rows if row.ours > LIMIT)) == ["tree", "syevd"]
    assert all(row.seconds > 0 for row in rows if row.stage == "tree")


@pytest.mark.parametrize(
    ("name", "inputs", "first"),
    [
        ("eigh", [A], ["scale", "sort_rows", "tridiagonalize"]),
        ("eigvalsh", [A], ["scale", "sort_rows", "tridiagonalize"]),
        ("eigh_tridiagonal", [D, E], []),
        ("eigvalsh_tridiagonal", [D[:3], E[:2]], []),
        ("eig_banded", [BAND], ["scale_band", "chase"]),
        ("eigvals_banded", [BAND[:, :4]], ["scale_band", "chase"]),
    ],
)
def test_every_solver_takes_stages(name, inputs, first):
    seen, solve = [], getattr(stedc, name)
    found = solve(
        *inputs, stages=watch(replace(CPU, tree=solve_tree), lambda *x: seen.append(x[0]))
    )
    assert [x for x in seen if x not in ("back_transform", "restore_rows")] == [
        *first,
        "tear",
        "tree",
        "finish",
    ]
    w, expected = (x if "vals" in name else x[0] for x in (found, solve(*inputs)))
    np.testing.assert_allclose(w, expected, atol=1e-13)


def test_dask_passes_the_stages_on_or_refuses():
    da = pytest.importorskip("dask.array")
    failing = stock_stages(max_iterations=1)
    with pytest.raises(np.linalg.LinAlgError, match="did not converge"):
        stedc.eigvalsh(da.from_array(A, (1, -1, -1)), stages=failing).compute(scheduler="sync")
    with pytest.raises(ValueError, match="tiles takes no stages"):
        stedc.eigvalsh(da.from_array(A[0], 15), stages=failing)


def test_help_describes_every_field_of_every_record():
    kinds = [x for name, x in vars(records).items() if hasattr(x, "_fields") and name[0] != "_"]
    assert {records.Solution, records.LinearSolution, records.Torn} < set(kinds)
    for kind in kinds:
        text = pydoc.render_doc(kind)
        assert [name for name in kind._fields if f"      {name}: " not in text] == [], kind
