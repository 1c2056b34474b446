"""`syevd`, `sygvd` and subsets have derivatives, and `linalg` has torch's keywords and errors."""

import pickle

import numpy as np
import pytest

import stedc
from stedc import linalg, syevd, sygvd
from stedc.reference import matrix
from tests.support.derivatives import with_spectrum


def phase_free(solution):
    w, v, _ = solution
    return w, v * v[..., :1, :].conj()


def pencil(torch, dtype, place="cpu"):
    a, b = matrix("gaussian", 3, batch=2, dtype=dtype), with_spectrum([1, 2, 4], dtype, seed=5)
    return [torch.tensor(x, device=place, requires_grad=True) for x in (a, b)]


def hermitian(x):
    return (x + x.mH) / 2


@pytest.mark.parametrize("dtype", ["complex128", "float64"])
@pytest.mark.parametrize("type", [1, 2, 3])
@pytest.mark.parametrize("vectors", [True, False])
@pytest.mark.sampled(every=12)
def test_pencils_with_one_b_match_finite_differences(torch, dtype, type, vectors):
    def function(a, b):
        options = {"type": type, "lower": type != 2, "vectors": vectors, "subset_by_index": (1, 2)}
        solution = sygvd(hermitian(a), hermitian(b), **options)
        return phase_free(solution) if vectors else solution.w

    torch.manual_seed(0)
    operands = pencil(torch, dtype)
    assert torch.autograd.gradcheck(function, operands, check_forward_ad=True, fast_mode=True)
    assert torch.autograd.gradgradcheck(function, operands, check_fwd_over_rev=True, fast_mode=True)


@pytest.mark.parametrize("type", [1, 2, 3])
@pytest.mark.exhaustive
def test_a_pencil_with_a_repeated_eigenvalue(torch, type):
    def density(a, b):
        v = sygvd(hermitian(a), hermitian(b), type=type, subset_by_index=(0, 1)).v
        return v @ v.mT

    u = np.linalg.cholesky(with_spectrum([1, 2, 4], seed=5)).T
    basis = u if type == 1 else np.linalg.inv(u).T
    a = basis.T @ with_spectrum([1, 1, 3]) @ basis
    operands = [torch.tensor(x, requires_grad=True) for x in (a, u.T @ u)]
    assert torch.autograd.gradcheck(density, operands, atol=1e-7, rtol=0)


def test_a_subset_has_the_gradient_of_the_same_pairs_in_torch(torch, place):
    a, _ = pencil(torch, "complex128", place)
    whole = [x[..., :2] for x in torch.linalg.eigh(a)]
    found, expected = (
        torch.autograd.grad((w * v[:, 0].abs() ** 2).sum(), a)[0]
        for w, v in (syevd(a=a, subset_by_index=(0, 1), overwrite_a=True)[:2], whole)
    )
    torch.testing.assert_close(found, expected, rtol=0, atol=1e-13)
    assert syevd(a, vectors=False).v is None


def test_scipys_spelling_has_the_drivers_gradients_and_its_own_errors(torch, place):
    a, b = pencil(torch, "float64", place)
    w, v = stedc.eigh(a, b, type=2, subset_by_index=[0, 1], driver="gvx")
    results = (
        (w, v, stedc.eigvalsh(a)),
        (*sygvd(a, b, type=2, subset_by_index=(0, 1))[:2], syevd(a).w),
    )
    found, expected = (torch.autograd.grad(sum((x**3).sum() for x in y), (a, b)) for y in results)
    assert all(map(torch.equal, found, expected))
    with pytest.raises(torch.linalg.LinAlgError, match="not positive definite"):
        stedc.eigh(a, -b)
    with pytest.raises(ValueError, match="b must not contain infs"):
        stedc.eigh(a, b / 0)
    with pytest.raises(ValueError, match="cannot compute subsets"):
        stedc.eigh(a, subset_by_index=(0, 1), driver="evd")


def test_a_failed_matrix_has_a_status_and_spoils_its_own_gradient_alone(torch, place):
    a = torch.tensor([[1, 2], [1, torch.nan]], device=place).diag_embed().requires_grad_()
    w, _, info = syevd(a)
    w.sum().backward()
    assert info.tolist() == [0, -1] and a.grad[1].isnan().all()
    assert a.grad[0].tolist() == [[1, 0], [0, 1]]


def test_a_mapped_b_meets_a_batch_of_a_and_a_numpy_array(torch):
    a, b = (x.detach() for x in pencil(torch, "float64"))
    found = torch.vmap(lambda x: sygvd(a.numpy(), x).w)(torch.stack([b, 2 * b, 4 * b]))
    torch.testing.assert_close(found, torch.stack([sygvd(a, b).w / x for x in (1, 2, 4)]))


@pytest.mark.exhaustive
def test_the_drivers_compile_whole(torch, place):
    def function(a, b):
        w, v, info = sygvd(a, b=b, subset_by_index=(0, 1), symmetry_rtol=1e-6)
        return (w * v[:, 0] ** 2).sum() + syevd(a, vectors=False).w[0, 0] + info.sum()

    torch.compiler.reset()
    compiled = torch.compile(function, fullgraph=True, backend="aot_eager")
    x = pencil(torch, "float64", place)
    found, expected = ((y := f(*x), *torch.autograd.grad(y, x)) for f in (compiled, function))
    torch.testing.assert_close(found, expected, rtol=0, atol=1e-12)


@pytest.mark.parametrize("shape", [(0,), (2, 3, 3)])
def test_input_and_out(torch, place, shape):
    a = pencil(torch, "complex64", place)[0].detach()
    w, v, values = a.real.new_empty(0), a.new_empty(shape), a.real.new_empty(2, 3)
    found = linalg.eigh(input=a, UPLO="U", out=(w, v))
    assert found.eigenvalues is w and found.eigenvectors is v
    assert all(map(torch.equal, found, linalg.eigh(a=a, UPLO="U")))
    assert linalg.eigvalsh(input=a, out=values) is values
    assert torch.equal(values, linalg.eigvalsh(a))


def test_a_wrong_out_is_named(torch):
    a = torch.eye(2)
    with pytest.warns(UserWarning, match="resized"):
        assert linalg.eigvalsh(a, out=torch.empty(5)).tolist() == [1, 1]
    for call, error, message in [
        (lambda: linalg.eigh(a, out=a), TypeError, "two tensors"),
        (lambda: linalg.eigvalsh(a, out=a[0].double()), RuntimeError, "of torch.float32 on cpu"),
        (lambda: linalg.eigvalsh(a.clone().requires_grad_(), out=a[0]), RuntimeError, "out="),
        (lambda: linalg.eigvalsh(a.numpy(), out=np.empty(2)), TypeError, "for torch tensors"),
        (lambda: linalg.eigh(a, input=a), TypeError, "once"),
        (linalg.eigh, TypeError, "once"),
    ]:
        with pytest.raises(error, match=message):
            call()


def test_the_error_of_a_tensor_is_both_numpys_and_torchs(torch, place):
    a = torch.full((2, 2), torch.nan, device=place)
    assert linalg.LinAlgError is np.linalg.LinAlgError
    for call in (
        lambda: linalg.eigh(a),
        lambda: linalg.eigh(a[0]),
        lambda: torch.vmap(linalg.eigvalsh)(a[None]),
        lambda: stedc.eigh(a, check_finite=False),
        syevd(a).check,
        stedc.factor(a).check,
    ):
        with pytest.raises(torch.linalg.LinAlgError) as caught:
            call()
        assert isinstance(pickle.loads(pickle.dumps(caught.value)), linalg.LinAlgError)
