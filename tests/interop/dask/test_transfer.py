"""A task gives the same bits whether its inputs were at hand or came from another worker."""

import pickle

import dask
import dask.array as da
import pytest
from dask.callbacks import Callback

import stedc
from stedc.reference import matrix
from tests.support.checks import DTYPES, assert_same_bits


def received(value):
    """As from a socket: the arrays lie in a message, wherever its header happens to end."""
    buffers = []
    header = pickle.dumps(value, protocol=5, buffer_callback=buffers.append)
    frames = [memoryview(bytearray(b"h" + bytes(x.raw())))[1:] for x in buffers]
    return pickle.loads(header, buffers=frames)


def send_result(key, result, graph, state, worker):
    state["cache"][key] = received(result)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    ("batch", "chunks"), [(None, ((70, 41, 64, 25),) * 2), (3, ((2, 1), (24,), (24,)))]
)
def test_results_that_travel(dtype, batch, chunks):
    a = matrix("gaussian", sum(chunks[-1]), batch=batch, dtype=dtype)
    assert not received(a).flags.aligned
    lazy = stedc.linalg.eigh(da.from_array(a, chunks=chunks))
    assert lazy.eigenvectors.chunks[-1] == chunks[-1]
    expected = dask.compute(*lazy)
    with Callback(posttask=send_result):
        found = dask.compute(*lazy)
    for x, y in zip(found, expected, strict=True):
        assert_same_bits(x, y)
