"""The solver of `toy.py` gets every library and transformation, though no adapter knows it."""

import numpy as np
import pytest

from stedc import for_each
from tests.interop.toy import divide

D, B = np.float32([[1, 3], [7, 15]]), np.float32([8, 16])
X = [[4, 4], [1, 1]]


def test_numpy_lists_and_for_each():
    assert divide(D, B, shift=1).tolist() == X and divide([2], [1j]).tolist() == [0.5j]
    found = for_each(divide, [(D[0], B), (np.ones(1), [6]), (D[1], B)], shift=1)
    assert [x.tolist() for x in found] == [X[0], [3], X[1]]
    with pytest.raises(np.linalg.LinAlgError, match=r"array 1: .* minor of order 2"):
        for_each(divide, [(D[0], B), (D[0] * [1, -1], B)])


def test_torch_with_gradients_mapped_and_compiled(torch, place):
    d, b = (torch.tensor(x, device=place, dtype=torch.float64, requires_grad=True) for x in (D, B))
    assert torch.autograd.gradcheck(divide, (d, 1j * b), check_forward_ad=True)
    assert torch.autograd.gradgradcheck(divide, (d, b))
    mapped = torch.vmap(lambda x: divide(x, b, shift=1))
    for function in mapped, torch.compile(mapped, fullgraph=True, backend="aot_eager"):
        assert function(d).tolist() == X


def test_jax_under_jit_vmap_and_grad(jax):
    assert jax.jit(jax.vmap(lambda x: divide(x, B, shift=1)))(D).tolist() == X
    assert jax.jit(jax.grad(lambda x: divide(D, x, shift=1).sum()))(B).tolist() == [0.625, 0.3125]


def test_dask():
    d = pytest.importorskip("dask.array").from_array(D, chunks=1)
    assert divide(d, B, shift=1).compute().tolist() == X
    with pytest.raises(np.linalg.LinAlgError, match="matrix 1 "):
        divide(4 - d, B).compute()
