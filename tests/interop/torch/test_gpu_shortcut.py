"""A plain call on a CUDA tensor skips the CuPy views, and must not differ for it."""

import numpy as np
import pytest

from stedc import linalg, syevd
from stedc.reference import matrix
from tests.support.checks import assert_same_bits


@pytest.fixture
def wrapped(cupy, monkeypatch):
    """The sizes of the memory that is handed to CuPy. Any array on a tensor's memory needs that."""
    sizes, pointer = [], cupy.cuda.MemoryPointer

    def pointer_noting(memory, offset):
        sizes.append(memory.size)
        return pointer(memory, offset)

    monkeypatch.setattr(cupy.cuda, "MemoryPointer", pointer_noting)
    return sizes


@pytest.mark.parametrize("vectors", [True, False])
@pytest.mark.parametrize("shape", [(8, 8), (2, 3, 40, 40), (2, 100, 100)])
def test_the_same_bits_as_through_views(wrapped, torch, shape, vectors):
    a = matrix("gaussian", shape[-1], batch=6, dtype="complex64").reshape(-1)
    a = torch.from_numpy(a[: torch.Size(shape).numel()].reshape(shape)).cuda()
    viewed = syevd(a.clone(), lower=False, vectors=vectors, overwrite_a=True)
    assert wrapped, "this call was to go through views"
    wrapped.clear()
    direct = syevd(a, lower=False, vectors=vectors)
    assert not wrapped, "the shortcut was not taken"
    assert (direct.v is not None) == vectors
    for found, expected in zip(direct.check(), viewed, strict=True):
        assert (found is None) == (expected is None)
        if found is not None:
            assert found.device == a.device
            assert_same_bits(found.cpu().numpy(), expected.cpu().numpy())


@pytest.mark.parametrize("requires_grad", [False, True])
def test_linalg_takes_it_too(wrapped, torch, requires_grad):
    a = torch.from_numpy(matrix("gaussian", 40, batch=2)).cuda().contiguous()
    w, v = linalg.eigh(a.clone().requires_grad_(requires_grad))
    assert not wrapped and w.requires_grad == requires_grad
    assert torch.equal(v, syevd(a).v) and torch.equal(linalg.eigvalsh(a), syevd(a, vectors=False).w)
    a[1, 3, 2] = torch.nan
    with pytest.raises(np.linalg.LinAlgError, match="matrix 1 contains NaN"):
        linalg.eigh(a)
