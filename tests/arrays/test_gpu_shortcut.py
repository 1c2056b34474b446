"""A plain call on a CUDA tensor skips the CuPy views, and must not differ for it."""

import pytest

from stedc import syevd
from stedc.reference import matrix
from tests.reference.checks import assert_same_bits


@pytest.mark.parametrize("vectors", [True, False])
@pytest.mark.parametrize("shape", [(8, 8), (2, 3, 40, 40), (2, 100, 100)])
def test_the_same_bits_as_through_views(gpu, shape, vectors):
    torch = pytest.importorskip("torch")
    a = matrix("gaussian", shape[-1], batch=6, dtype="complex64").reshape(-1)
    a = torch.from_numpy(a[: torch.Size(shape).numel()].reshape(shape)).cuda()
    direct = syevd(a, lower=False, vectors=vectors)
    viewed = syevd(a, lower=False, vectors=vectors, overwrite_a=False)
    for found, expected in zip(direct, viewed, strict=True):
        assert (found is None) == (expected is None)
        if found is not None:
            assert found.device == a.device
            assert_same_bits(found.cpu().numpy(), expected.cpu().numpy())
